import sys

import pytest

from vsrl.support.hub_kernels import import_bitsandbytes_offline

BITSANDBYTES = "try:\n    from kernels import get_kernel\nexcept Exception:\n    get_kernel = None\n"


@pytest.mark.parametrize("setting", ["0", "1"])
def test_bitsandbytes_can_fetch_a_kernel_only_if_the_user_wants_that(setting, tmp_path, monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", setting)
    monkeypatch.syspath_prepend(tmp_path)
    for name, code in {"bitsandbytes": BITSANDBYTES, "kernels": "get_kernel = print"}.items():
        (tmp_path / f"{name}.py").write_text(code)
        monkeypatch.setitem(sys.modules, name, None)  # so that what was there is put back
        del sys.modules[name]
    import_bitsandbytes_offline()
    import bitsandbytes
    import kernels

    assert kernels.get_kernel is print and bitsandbytes.get_kernel is (print if setting == "1" else None)
