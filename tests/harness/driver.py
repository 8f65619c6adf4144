"""Builds modules for a kernel of scripts/guest, outside the guest, where it takes a fraction of the time."""

import fcntl
import hashlib
import lzma
import shutil
from pathlib import Path

from harness import BUILD, EXAMPLES, ROOT
from harness.process import run

SOURCE = EXAMPLES / "driver"
XZ_MAGIC = b"\xfd7zXZ\0"


def driver_folder(series: str) -> Path:
    return BUILD / "driver" / series


def extract_kernel(image: Path, to: Path) -> None:
    """The ELF file inside a boot image, which has the same types as /sys/kernel/btf/vmlinux will."""
    packed = image.read_bytes()
    setup_size = (packed[0x1f1] + 1) * 512
    start = setup_size + int.from_bytes(packed[0x248:0x24c], "little")
    payload = packed[start:start + int.from_bytes(packed[0x24c:0x250], "little") - 4]
    if payload.startswith(XZ_MAGIC):
        to.write_bytes(lzma.decompress(payload))
    else:
        to.with_suffix(".zst").write_bytes(payload)
        run(["zstd", "--decompress", "--rm", "--force", to.with_suffix(".zst")], check=True)


def kernel_headers(series: str) -> Path:
    return Path(run([ROOT / "scripts/guest-headers", series], check=True, timeout=900).stdout.strip())


def build_module(source: Path, series: str) -> Path:
    """A folder with the module that is made from this one file. It has DWARF, but no BTF."""
    headers = kernel_headers(series)
    folder = BUILD / "driver" / f"{source.stem}-{series}"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "Kbuild").exists():
        (folder / "Kbuild").write_text(f"obj-m := {source.stem}.o\nccflags-y := -g\n")
    shutil.copy2(source, folder)
    run(["make", "-C", headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"], check=True, timeout=600)
    return folder


def build_driver(series: str) -> Path:
    """A copy of examples/driver in which `make` has been run, with a link to the kernel's `headers`."""
    (BUILD / "driver").mkdir(exist_ok=True)
    with open(BUILD / "driver/lock", "w") as lock:  # two jobs of scripts/test need it
        fcntl.flock(lock, fcntl.LOCK_EX)
        return build_driver_alone(series)


def build_driver_alone(series: str) -> Path:
    headers = kernel_headers(series)
    sources = sorted(SOURCE.iterdir())
    digest = hashlib.sha256(repr((headers, [file.read_bytes() for file in sources])).encode()).hexdigest()
    folder = driver_folder(series)
    stamp = folder / "built-from"
    if not stamp.exists() or stamp.read_text() != digest:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(SOURCE, folder)
        kernel = folder.with_name(f"vmlinux-{series.replace('.', '-')}")
        extract_kernel(headers.parents[3] / f"linux-{series}" / "vmlinuz", kernel)
        run(["make", f"KERNEL={headers}", f"BASE_TYPES={kernel}"], cwd=folder, check=True, timeout=600)
        kernel.unlink()
        (folder / "headers").symlink_to(headers)
        stamp.write_text(digest)
    return folder
