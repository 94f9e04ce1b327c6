import json
import shutil

import pytest

from tests.console.firefox import running_firefox

ENTER = "\ue007"


def test_a_sample_is_loaded_searched_downloaded_and_corrected(dock, address, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox-esr is not on PATH")
    sample = dock.file("shows.csv", "show_id,Title\ns1,Amélie\ns2,Brazil\ns3,Amélie Again\n")
    with running_firefox(program, tmp_path / "firefox") as firefox:
        firefox.send("Navigate", url=f"{address}/#key={dock.key('--admin')}")
        firefox.click("Upload a file")
        firefox.type("//input[@type='file']", str(sample))
        firefox.click("Load file")
        firefox.find("//h1[normalize-space() = 'shows.csv Loaded']")
        firefox.click("Explore")
        firefox.click("Title")
        firefox.find("//th[@aria-sort='ascending']")
        firefox.click("Title")
        firefox.find("//th[@aria-sort='descending']")
        firefox.type("//input[@aria-label='Search for words']", f"amelie{ENTER}")
        firefox.find("//h2[. = '2 rows']")
        firefox.click("JSON")
        assert [row["show_id"] for row in json.loads(firefox.saved("metadata.json"))] == ["s3", "s1"]
        firefox.click("s3")
        firefox.click("Delete")
        firefox.click("Delete record")
        firefox.find("//h2[. = 'This record was deleted']")
    assert dock.query("SELECT show_id") == [{"show_id": "s1"}, {"show_id": "s2"}]
