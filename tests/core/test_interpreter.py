"""The interpreter's tuning ends with the work that it is for."""

import csv
import gc
import sys

import pytest

from chalicelib.core.interpreter import bulk_work, long_csv_fields, rare_garbage_collection


def settings():
    return gc.isenabled(), gc.get_threshold(), sys.getswitchinterval(), csv.field_size_limit()


@pytest.mark.parametrize("tuning", [bulk_work, long_csv_fields, rare_garbage_collection])
def test_blocks_that_overlap_as_on_two_threads_restore_it_once_both_have_ended(tuning):
    before, first, second = settings(), tuning(), tuning()
    first.__enter__()
    tuned = settings()
    with pytest.raises(KeyError), second:
        first.__exit__(None, None, None)
        assert settings() == tuned != before
        raise KeyError
    assert settings() == before
