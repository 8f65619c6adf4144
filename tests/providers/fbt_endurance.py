"""Takes minutes, and so runs only when named: scripts/test runs tests/providers/fbt_endurance.py [--kernel 6.12]"""

import pytest

from test_fbt import attach_and_detach


@pytest.mark.guest(minutes=90)
def test_twenty_attachments_under_load_leave_the_kernel_healthy(fathom, spawn):
    attach_and_detach(fathom, spawn, "vfs_*", 20)
