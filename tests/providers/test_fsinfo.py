"""The fsinfo provider, for what this process does in a folder."""

import fcntl
import mmap
import os
import termios

import pytest


@pytest.mark.usefixtures("on_both_kernels")
def test_each_operation_names_its_file(fathom, tmp_path, monkeypatch):
    def work():
        os.mkdir("folder")
        folder = os.open(tmp_path / "folder", os.O_RDONLY)
        file = os.open("one", os.O_RDWR | os.O_CREAT, dir_fd=folder)
        os.write(file, bytes(300))
        os.lseek(file, 100, os.SEEK_SET)
        os.read(file, 1000)
        fcntl.ioctl(file, termios.FIONREAD, bytes(4))
        os.fsync(file)
        os.ftruncate(file, 200)
        os.fchmod(file, 0o600)
        os.fstat(file)
        os.stat("folder/../folder/one")
        os.access("one", os.R_OK, dir_fd=folder)
        os.link("folder/one", "two")
        os.symlink("one", "three", dir_fd=folder)
        os.readlink(tmp_path / "folder/three")
        os.rename("two", "four")
        os.unlink("three", dir_fd=folder)
        os.unlink("folder/one")
        with pytest.raises(OSError):
            os.unlink("nothing")
        os.rmdir("folder")
        os.close(folder)
        os.close(file)

    monkeypatch.chdir(tmp_path)
    lines = fathom.watch(rf"""
        fsinfo::: /pid == {os.getpid()} && index(args[0]->fi_pathname, "{tmp_path}/") == 0/
        {{
            printf("%s %s %d\n", probename, substr(args[0]->fi_pathname, {len(str(tmp_path)) + 1}), args[1]);
        }}""", work).lines
    assert lines == [
        "mkdir folder 0", "open folder 0", "create folder/one 0", "open folder/one 0", "write folder/one 300",
        "seek folder/one 0", "read folder/one 200", "ioctl folder/one 0", "fsync folder/one 0", "space folder/one 0",
        "setattr folder/one 0", "getattr folder/one 0", "getattr folder/one 0", "access folder/one 0", "link two 0",
        "symlink folder/three 0", "readlink folder/three 0", "rename two 0", "remove folder/three 0",
        "remove folder/one 0", "rmdir folder 0", "close folder 0", "close folder/one 0"]


def test_a_copy_reads_one_file_and_writes_another(fathom, tmp_path):
    def work():
        with open("/proc/sys/kernel/ostype", "rb", buffering=0) as text:
            text.read(100)
        with open(tmp_path / "from", "rb") as source, open(tmp_path / "to", "wb") as target:
            os.copy_file_range(source.fileno(), target.fileno(), 30)
            os.sendfile(target.fileno(), source.fileno(), 0, 12)
            mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ).close()
        os.listdir(tmp_path)

    (tmp_path / "from").write_bytes(bytes(50))
    rows = fathom.watch(rf"""
        fsinfo:::read, fsinfo:::write, fsinfo:::map, fsinfo:::readdir /pid == {os.getpid()}/
        {{
            printf("%s %s %d %s %s\n", probefunc, args[0]->fi_name, arg1, args[0]->fi_fs, args[0]->fi_mount);
        }}""", work).rows
    assert ["fop_read", "ostype", "6", "proc", "/proc"] in rows
    assert [" ".join(row[:3]) for row in rows if row[1] in ("from", "to", tmp_path.name)] == [
        "fop_read from 30", "fop_write to 30", "fop_read from 12", "fop_write to 12", "fop_map from 0",
        *[f"fop_readdir {tmp_path.name} 0"] * 2]
