import pickle
from collections import OrderedDict

import pytest
import torch

from bench.torch_files import DTYPES, load_weights

either_format = pytest.mark.parametrize("zipped", [True, False])


@either_format
def test_tensors_come_back_as_they_were_saved(tmp_path, zipped):
    whole = torch.arange(24.0).view(2, 3, 4)
    tensors = OrderedDict((name, whole.to(dtype)) for name, dtype in DTYPES.items())
    tensors |= {"view": whole[1, :, 1:].T, "scalar": torch.tensor(7), "empty": torch.empty(0, 3)}
    saved = {"epoch": 3, "state_dict": tensors, "parameter": torch.nn.Parameter(whole)}
    torch.save(saved, tmp_path / "net.pth", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(load_weights(tmp_path / "net.pth"), saved, rtol=0, atol=0)


@either_format
def test_code_in_a_file_is_not_run(tmp_path, zipped):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"weight": MakesAFile()}, tmp_path / "net.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(pickle.UnpicklingError):
        load_weights(tmp_path / "net.pth")
    assert not (tmp_path / "made").exists()


def test_an_old_file_that_is_cut_short_anywhere_is_an_error(tmp_path):
    torch.save({"weight": torch.ones(3)}, file := tmp_path / "net.pth", _use_new_zipfile_serialization=False)
    content = file.read_bytes()
    for length in range(len(content)):
        file.write_bytes(content[:length])
        with pytest.raises((pickle.UnpicklingError, EOFError, ValueError, RuntimeError)):
            load_weights(file)
