"""Synthetic channels against their formulas, and recorded ones against their files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.io import savemat

from cran_opt import InputError, layout, scenario
from cran_opt.scenarios.scenario import world_of
from cran_opt.world.channels import Site, correlation_roots
from cran_opt.world.checksums import channel_checksum


def channels(overrides=None, slot=1, seed=0):
    frames = world_of(scenario("paper", overrides), seed).slot(slot).frames
    return np.array([np.vstack([f.case.channel, f.case.energy_channel]) for f in frames])


def correlation(antennas, theta, spread):
    lag = np.pi * np.subtract.outer(range(antennas), range(antennas))
    return np.exp(1j * lag * np.sin(theta) - (lag * spread * np.cos(theta)) ** 2 / 2)


ONE_LINK = {
    "network": {"rrhs": 1, "antennas": 4},
    "supply.renewable_w": 0,
    "terminals": {"information": 1, "energy": 0, "information_positions_m": [[120, 160]]},
}
MEAN_GAIN = 10 ** ((15 - 125.2 - 36.3 * np.log10(0.2)) / 10)


@pytest.mark.parametrize("spread", [0, 0.035, 1])
def test_the_root_is_hermitian_and_squares_to_the_correlation(spread):
    (root,) = correlation_roots(8, np.array([0.7]), spread)
    np.testing.assert_allclose(root, root.conj().T, atol=1e-13)
    np.testing.assert_allclose(root @ root, correlation(8, 0.7, spread), atol=1e-12)


def test_fading_has_the_path_gain_and_the_correlation():
    changes = {"channel": {"shadowing_db": 0, "angular_spread_deg": 15}, "learning.frames": 3000}
    h = channels({**ONE_LINK, **changes})[:, 0] / np.sqrt(MEAN_GAIN)
    expected = correlation(4, np.arctan2(160, 120), np.radians(15))
    np.testing.assert_allclose(h.T @ h.conj() / len(h), expected, atol=0.06)
    np.testing.assert_allclose(h.T @ h / len(h), 0, atol=0.08)


def test_by_default_shadowing_leaves_the_mean_in_db_to_the_path_loss():
    source = scenario("paper", {**ONE_LINK, "channel.shadowing_mean": None})._model.channels
    gains_db = [10 * np.log10(source.survey(0, n)[1][0, 0] / MEAN_GAIN) for n in range(1500)]
    assert np.mean(gains_db) == pytest.approx(0, abs=3 * 8 / np.sqrt(1500))


def test_dense_has_the_gains_of_the_formula_that_it_cites():
    excess_db = []
    for slot in range(1, 13):
        table = layout("dense", slot=slot).assign(place=lambda t: t["x_m"] + 1j * t["y_m"])
        rrhs, terminals = table[:10], table[10:]
        km = np.abs(np.subtract.outer(terminals["place"].values, rrhs["place"].values)) / 1000
        excess_db.append(terminals.filter(like="gain_db") - (5 - 140.7 - 36.7 * np.log10(km)))
    assert np.mean(excess_db) == pytest.approx(0, abs=3 * 10 / np.sqrt(np.size(excess_db)))


def test_papers_shadowing_has_its_spread_and_a_mean_of_one():
    source = scenario("paper", {**ONE_LINK, "channel.shadowing_db": 4})._model.channels
    gains = np.array([np.linalg.norm(source.layout(0, n)[0]) ** 2 / 4 for n in range(1500)])
    assert np.std(10 * np.log10(gains)) == pytest.approx(4, rel=0.06)
    assert gains.mean() / MEAN_GAIN == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("rrhs", [2, 3, 7])
def test_rrhs_are_a_site_distance_apart_and_face_the_centre(rrhs):
    site = Site.on_circle(rrhs, 500, 35)
    np.testing.assert_allclose(abs(site.rrhs - np.roll(site.rrhs, 1)), 500)
    np.testing.assert_allclose(np.cos(site.angles(np.zeros(1, complex))), 1)


def test_terminals_are_uniform_in_the_circle_and_keep_their_distance():
    site, rng = Site.on_circle(1, 500, 100), np.random.default_rng(0)
    squares = abs(np.array([site.draw_place(rng) for _ in range(2000)])) ** 2
    assert 100**2 <= squares.min() < squares.max() <= 250**2
    assert squares.mean() == pytest.approx((100**2 + 250**2) / 2, rel=0.03)


def test_given_places_can_be_shifted_and_turned_without_changing_the_channels():
    def placed(move):
        def pairs(places):
            return [[move(place).real, move(place).imag] for place in places]

        return channels(
            {
                "network.positions_m": pairs([0, 400, 100 + 300j]),
                "terminals": {"information": 2, "energy": 0},
                "terminals.information_positions_m": pairs([50 + 50j, 300 + 200j]),
            }
        )

    moved = placed(lambda place: place * np.exp(1j) + 1000)
    np.testing.assert_allclose(moved, placed(complex), rtol=1e-5)


def test_a_terminal_too_near_an_rrh_is_refused():
    with pytest.raises(InputError, match="terminal 1 5 m from RRH 1"):
        scenario("paper", {**ONE_LINK, "terminals.information_positions_m": [[3, 4]]})


@pytest.mark.parametrize(
    "overrides",
    [
        {"learning.slots": 2},
        {"learning.frames": 3},
        {"learning.trials": 2, "network.fronthaul_bps_hz": 20, "market.spot": 1},
        {"terminals.sinr_db": {"distribution": "uniform", "low": 0, "high": 9, "each": "frame"}},
        {"terminals.energy": 0},
    ],
)
def test_other_keys_leave_the_channels_alone(overrides):
    changed = channels(overrides, slot=2)
    np.testing.assert_array_equal(changed, channels(slot=2)[: len(changed), : changed.shape[1]])


def test_seeds_slots_and_frames_all_differ():
    draws = [*channels(), *channels(slot=2), *channels(seed=1)]
    assert len({draw.tobytes() for draw in draws}) == 30


def test_terminals_move_only_when_told():
    def gains(slot, every):
        given = {"channel.move_every_slots": every, "learning.frames": 60}
        return np.log((abs(channels(given, slot)) ** 2).mean(axis=(0, 2)))

    assert abs(gains(1, 2) - gains(2, 2)).max() < 1 < abs(gains(2, 2) - gains(3, 2)).max()
    assert abs(gains(1, None) - gains(60, None)).max() < 1


def test_slots_are_the_same_in_any_order_and_thread():
    moving = scenario("daily", {"channel.move_every_slots": 2})
    slots = [9, 1, 4, 12, 2, 9, 7, 3] * 3
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(world_of(moving, 3).slot, slots))
    for slot, inputs in zip(slots, together, strict=True):
        alone = world_of(moving, 3).slot(slot)
        assert [f.case for f in inputs.frames] == [f.case for f in alone.frames]


def test_the_checksum_sees_a_conjugate_but_not_the_last_bits():
    def checksum(h):
        given = {"file": h, "axes": ["frame", "terminal", "antenna"], "repeat": True}
        return channel_checksum(world_of(scenario("paper", {"channel": given}), 0).slot(1))

    h = channels()
    assert checksum(h.conj()) != checksum(h) == checksum(h * (1 + 1e-14))


def test_channels_come_frame_by_frame_from_a_matlab_file(tmp_path):
    h = np.arange(9 * 5 * 5).reshape(9, 5, 5) * (1 + 2j)  # antenna, terminal, frame
    savemat(tmp_path / "h.mat", {"H": h})
    (tmp_path / "mine.toml").write_text(
        'based_on = "small"\nlearning = { slots = 3, frames = 2 }\n[channel]\nfile = "h.mat"\n'
        'axes = ["antenna", "terminal", "frame"]\nconjugate = true\ngain_db = -20\n'
    )
    with pytest.raises(InputError, match="has 5 frames, but the run needs 3 × 2"):
        scenario(tmp_path / "mine.toml")
    with pytest.raises(InputError, match="has 5 terminals and 9 antennas"):
        scenario(tmp_path / "mine.toml", {"network.antennas": 2})
    world = world_of(scenario(tmp_path / "mine.toml", {"channel.repeat": True}), 0)
    for frame, index in zip(world.slot(3).frames, [4, 0], strict=True):
        np.testing.assert_allclose(frame.case.channel, h[:, :3, index].T.conj() / 10)
        np.testing.assert_allclose(frame.case.energy_channel, h[:, 3:, index].T.conj() / 10)
