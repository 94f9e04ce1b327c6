"""A workbook that the load Lambda makes, since the API may not read the feed's key."""

import pytest

from chalicelib.flows.partners import workbook, workbook_requests
from tests.handlers.test_partner_keys import all_that_it_sees, partner, uploaded  # noqa: F401


@pytest.fixture(autouse=True)
def withheld(monkeypatch):
    monkeypatch.setattr(workbook, "is_key_withheld", lambda feed: True)


def test_a_partner_gets_its_workbooks_and_no_other_feed_s_values(dock, partner):  # noqa: F811
    _, seen = all_that_it_sees(partner, "ID,Year,Mine\n1,1900,my value\n")
    assert seen.count("my value") == 2 and "is 1987" not in seen
    assert len(dock.services.bucket.list("exports/answers/")) == 2


def test_a_refusal_comes_back_with_its_cause(partner, monkeypatch):  # noqa: F811
    monkeypatch.setattr(workbook, "MOST_ISSUES", 0)
    upload = uploaded(partner, "ID,A\n,1\n")
    answer = partner("GET", f"/uploads/{upload}/workbook")
    assert answer.status_code == 422 and "too many issues" in answer.text


def test_the_wait_ends_before_the_gateway_s(partner, monkeypatch):  # noqa: F811
    monkeypatch.setattr(workbook_requests, "WAIT_SECONDS", 0)
    monkeypatch.setattr(workbook, "make_requested_workbook", lambda services, key: None)
    assert partner("GET", f"/uploads/{uploaded(partner, 'ID')}/workbook").status_code == 504
