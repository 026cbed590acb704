"""With an old NVIDIA driver torch warns once, which would fail the build and nbval."""

import shutil
import sys

import pytest
import torch
from project import run

# The least that the CUDA runtime asks of a driver before it finds that 12.4 is too old.
DRIVER = """
#include <string.h>
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, int *is_missing) {
    *found = 0;
    if (strcmp(name, "cuInit") == 0) *found = cuInit;
    if (strcmp(name, "cuDriverGetVersion") == 0) *found = cuDriverGetVersion;
    if (strcmp(name, "cuGetProcAddress") == 0) *found = cuGetProcAddress_v2;
    if (is_missing) *is_missing = *found == 0;
    return 0;
}
"""
BACKWARD = "import torch; torch.ones(1, requires_grad=True).sum().backward()"


@pytest.mark.extended
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.skipif(
    not (torch.version.cuda or "").startswith("13"), reason="needs the pinned build"
)
def test_a_chapter_that_trains_is_silent_under_an_old_driver(tmp_path):
    (tmp_path / "driver.c").write_text(DRIVER)
    status, output = run("cc", "-shared", "-fPIC", "-o", "libcuda.so.1", "driver.c", cwd=tmp_path)
    assert status == 0, output

    def output_of(code):
        return run(sys.executable, "-c", code, cwd=tmp_path, LD_LIBRARY_PATH=tmp_path)[1]

    assert "driver on your system is too old" in output_of(BACKWARD)
    assert not output_of(
        f"from heavystab import notebook; notebook.require_full_install(); {BACKWARD}"
    )
