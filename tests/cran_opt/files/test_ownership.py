"""Only what cran-opt wrote may be written over."""

import pytest

from cran_opt import InputError
from cran_opt.files.folder import claim
from cran_opt.files.ownership import check_folder, is_replaceable, require_replaceable


def test_a_folder_is_ours_if_it_holds_our_marker(tmp_path):
    assert not check_folder(tmp_path / "new", "run.json")
    (tmp_path / ".hidden").touch()
    assert not check_folder(tmp_path, "run.json")
    with pytest.raises(InputError, match=r"not empty \(it holds \.hidden\)\. Choose"):
        check_folder(tmp_path, None)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=r"holds notes\.txt.*has no run\.json"):
        check_folder(tmp_path, "run.json")
    (tmp_path / "run.json").touch()
    assert check_folder(tmp_path, "run.json")


def test_a_file_is_replaceable_if_it_is_absent_or_recognised(tmp_path):
    file = tmp_path / "table.csv"
    assert is_replaceable(file)
    file.write_text("ours")
    assert is_replaceable(file, lambda path: path.read_text() == "ours")
    assert not is_replaceable(file, lambda path: path.read_text() == "other")
    with pytest.raises(InputError, match=r"table\.csv was not written by cran-opt\. Move it"):
        require_replaceable(file)


def test_a_folder_or_a_broken_link_is_never_replaced_by_a_file(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "absent")
    assert not is_replaceable(tmp_path / "link", lambda path: True)
    assert not is_replaceable(tmp_path, lambda path: True)


def test_a_claim_keeps_a_second_writer_out_and_leaves_nothing_behind(tmp_path):
    with (
        claim(tmp_path / "new", "run.json", "run"),
        pytest.raises(InputError, match="Another run is writing"),
        claim(tmp_path / "new", "run.json", "run"),
    ):
        pass
    assert list(tmp_path.iterdir()) == []
