"""`query --tables`."""

import json

RECORDS = [
    {
        "ID": "a",
        "owner": {"name": "Ann", "tags": ["x", "=y"]},
        "cars": [{"make": "Saab", "parts": [{"n": 1}, {"n": 2}]}, {"make": "BMW", "parts": [{"n": 3}]}],
    },
    {"ID": "b", "owner": {"name": "Bo", "tags": "z"}, "cars": {"make": "Fiat"}},
]


def tables(dock, *options):
    folder = dock.folder / "out" / "tables"
    result = dock.run("query", "--tables", folder, *options)
    assert result.exit_code == 0, result.stderr
    return {file.name: file.read_text("utf-8-sig").splitlines() for file in folder.iterdir()}


def test_one_file_for_each_repeating_path(dock):
    dock.load(json.dumps(RECORDS), name="cars.json")
    assert tables(dock) == {
        "metadata.csv": ["ID,owner.name", "a,Ann", "b,Bo"],
        "metadata.owner.tags.csv": ["ID,owner.tags#,tags", "a,1,x", "a,2,'=y", "b,1,z"],
        "metadata.cars.csv": ["ID,cars#,make", "a,1,Saab", "a,2,BMW", "b,1,Fiat"],
        "metadata.cars.parts.csv": ["ID,cars#,cars.parts#,n", "a,1,1,1", "a,1,2,2", "a,2,1,3"],
    }
    assert tables(dock, "SELECT cars WHERE ID = 'b'")["metadata.cars.csv"] == ["_record,cars#,make", "b,1,Fiat"]
    assert "other.csv" not in tables(dock, "SELECT * FROM metadata", "--collection", "other")
    unwound = tables(dock, "SELECT ID, cars WHERE ID = 'a'", "--unwind", "cars")
    assert unwound["metadata.csv"] == ["_row,ID,cars.make", "1,a,Saab", "2,a,BMW"]
    assert unwound["metadata.cars.parts.csv"] == ["_row,cars.parts#,n", "1,1,1", "1,2,2", "2,1,3"]


def test_a_partners_names_stay_inside_the_folder(dock):
    names = ["/../../up", "a/b", "a\\b", "я" * 200 + "1", "я" * 200 + "2"]
    dock.load(json.dumps([{"ID": "a", **{name: [place] for place, name in enumerate(names)}}]), name="odd.json")
    found = tables(dock)
    assert sorted(lines[1] for lines in found.values()) == ["a", *(f"a,1,{place}" for place in range(5))]
    assert [one.name for one in (dock.folder / "out").iterdir()] == ["tables"]
