"""The lockstat provider, in the guest."""

import pytest

MILLISECOND = 1000 * 1000


@pytest.mark.guest(programs=["lock_waiter.c"])
def test_waits_come_with_their_lock_and_their_time(fathom, compile_program):
    result = fathom.trace("""
        lockstat:::adaptive-block /pid == $target && arg1 > 100000000/ {
            printf("mutex %d %d\\n", args[0] == &curthread->files->fdt->fd[3]->f_pos_lock, args[1]);
        }
        lockstat:::rw-block /pid == $target && arg1 > 100000000/ {
            printf("semaphore %d %d\\n",
                arg0 == (uint64_t)&curthread->files->fdt->fd[3]->f_inode->i_rwsem && args[2] == 0, args[1]);
        }
        lockstat:::*-spin, lockstat:::semaphore-block /pid == $target && arg1 > 250000000/ {
            printf("%s 0 0\\n", probename);
        }""", "-c", compile_program("lock_waiter.c"))
    assert sorted(row[:2] for row in result.rows) == [["mutex", "1"], ["semaphore", "1"]]
    assert all(100 * MILLISECOND < int(row[2]) < 30000 * MILLISECOND for row in result.rows)
    assert result.stderr == ""
