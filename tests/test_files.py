import pytest

from rtshadow.files import atomic_write


def test_the_target_changes_only_when_the_block_ends(tmp_path):
    target = tmp_path / "table.npy"
    target.write_text("old")
    with atomic_write(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old" and draft.suffix == ".npy"
    assert target.read_text() == "new" and list(tmp_path.iterdir()) == [target]


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "table.npy"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(target) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert target.read_text() == "old" and list(tmp_path.iterdir()) == [target]
