"""Several variants in one program, as on a GPU, must come out as they do one by one."""

from tests.support.fleets import Fleet


def test_packed_builds_and_their_fallbacks_change_no_outcome(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.env = {"FARM_PACK": "4", "FARM_BUILDERS": "1", "POCL_CACHE_DIR": str(tmp_path / "cache")}
        broken = fleet.variant("packed", "broken", "[0, 1, 2, 3]", "[4, 5]")
        clashing = fleet.variant("packed", "clashing", "[0, 1, 2, 3]", "[0, 1]\nHIDES_A_NAME = [1]")
        fleet.sweep("packed.toml", broken, clashing)

        # PoCL keeps a folder for each kernel that it has launched.
        assert {"packed_farm0", "packed_farm1", "packed_farm2"} <= {each.name for each in tmp_path.rglob("packed_*")}
        assert fleet.statuses("packed", "VARIANT") == {0: "ok", 1: "wrong", 2: "ok", 3: "ok"}
        assert fleet.statuses("broken", "VARIANT") == {4: "build_failed", 5: "ok"}
        assert fleet.statuses("clashing", "VARIANT") == {0: "ok", 1: "wrong"}
        assert any("packed.cl:16" in row["message"] for row in fleet.ask("results", "--kernel", "broken"))
