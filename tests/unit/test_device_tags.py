from dataclasses import astuple, replace
from types import SimpleNamespace

import pytest

from farm.model.device import Device, RawInfo, Tags, check_filters, matches
from farm.model.errors import InputError

CPU, GPU, ACCELERATOR, CUSTOM = 2, 4, 8, 16
AMD = {"vendor": "Advanced Micro Devices, Inc.", "extensions": "cl_khr_fp64 cl_amd_device_attribute_query "}
NVIDIA = {
    "vendor": "NVIDIA Corporation",
    "extensions": "cl_nv_device_attribute_query",
    "compute_capability_major_nv": 8,
    "compute_capability_minor_nv": 6,
}


@pytest.mark.parametrize(
    ("info", "tags"),
    [
        (NVIDIA | {"name": "NVIDIA A10"}, ("GPU", "NVIDIA", "SM8.6", "NVIDIA A10")),
        (AMD | {"name": "gfx803", "board_name_amd": "Radeon R9"}, ("GPU", "AMD", "Fiji", "Radeon R9")),
        (AMD | {"name": "gfx900", "board_name_amd": ""}, ("GPU", "AMD", "Vega", "")),
        (AMD | {"name": "gfx900:xnack-", "board_name_amd": "Radeon"}, ("GPU", "AMD", "gfx900:xnack-", "Radeon")),
        ({"vendor": "AMD", "name": "Radeon (navi22)"}, ("GPU", "AMD", "", "Radeon (navi22)")),
        ({"type": CPU, "vendor": "AuthenticAMD", "name": "pthread-zen  "}, ("CPU", "AuthenticAMD", "", "zen  ")),
        ({"type": CPU | 1, "vendor": "GenuineIntel", "name": "cpu-penryn"}, ("CPU", "Intel", "", "cpu-penryn")),
        ({"vendor": "Intel(R) Corporation\0", "name": "Iris\0x"}, ("GPU", "Intel", "", "Iris")),
        ({"vendor": "QUALCOMM", "name": "Adreno"}, ("GPU", "QUALCOMM", "OpenCL C 2.0 Adreno 650", "Adreno")),
        ({"type": ACCELERATOR, "vendor": "Xilinx", "name": "u250"}, ("accelerator", "Xilinx", "", "u250")),
        ({"type": CUSTOM, "vendor": "V", "name": "N"}, ("default", "V", "", "N")),
    ],
)
def test_tags_are_clblasts_and_the_raw_strings_are_kept(info, tags):
    defaults = {"type": GPU, "extensions": "", "opencl_c_version": "OpenCL C 2.0 Adreno 650"}
    raw = RawInfo.of(SimpleNamespace(**defaults | info))
    assert astuple(raw.tags()) == tags
    assert (raw.vendor, raw.name) == (info["vendor"], info["name"])


TAGS = Tags(type="GPU", vendor="AMD", architecture="gfx906:sramecc+", name="Instinct MI50/MI60  ")


@pytest.mark.parametrize(
    ("filters", "fits"),
    [
        *(([text], True) for text in ("mi50", "sramecc+", "TYPE=gpu", "name=instinct mi50/mi60", "vendor = amd")),
        *(([text], False) for text in ("cpu", "name=instinct", "vendor=GPU", "architecture=", "gfx.06")),
        ([], True),
        (["cpu", "amd"], True),
    ],
)
def test_filters(filters, fits):
    check_filters(filters)
    assert matches(TAGS, filters) == fits


@pytest.mark.parametrize(("text", "message"), [("vendr=AMD", "did you mean 'vendor'"), (" ", "is empty")])
def test_a_bad_filter(text, message):
    with pytest.raises(InputError, match=message):
        check_filters([text])


def test_a_model_is_its_tags_driver_and_compute_units():
    device = Device(tags=TAGS, driver="1", compute_units=60)
    assert device.key.isalnum()
    assert replace(device, clock_mhz=900, platform="other").key == device.key
    others = ({"driver": "2"}, {"compute_units": 64}, {"tags": replace(TAGS, name="")})
    assert device.key not in {replace(device, **change).key for change in others}
