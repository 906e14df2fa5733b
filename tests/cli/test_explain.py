import gzip

from tests.support.samples import BROKEN_PROJECT, RUFF


def test_it_reads_diagnoses_and_routes_standard_input(machine):
    log = machine.run(*RUFF, cwd=machine.checkout(BROKEN_PROJECT).path).stdout
    explained = machine.cimend("explain", "--no-model", "--format", "json", input="Linting\n" + log).json
    assert (explained["path"], explained["headline"], explained["route"]["action"]) == ("-", 2, "fix")
    assert explained["diagnosis"]["fix_strategy"]["files_affected"] == ["app.py"]


def test_a_log_that_cannot_be_read_is_named_and_the_rest_are_explained(machine):
    (machine.folder / "empty.log").write_bytes(b"\n\n")
    (machine.folder / "binary.log").write_bytes(bytes(range(256)) * 20)
    (machine.folder / "good.log").write_text("error: it broke\n")
    done = machine.cimend("explain", "--format", "json", "empty.log", "binary.log", "missing.log", "good.log")
    assert (done.status, done.json["path"]) == (1, "good.log")
    assert done.stderr.splitlines() == [
        "cimend: empty.log: the log is empty",
        "cimend: binary.log: the log is binary data, not text",
        "cimend: missing.log: No such file or directory",
    ]


def test_it_takes_gzipped_logs_a_baseline_and_the_checkouts_rules(machine):
    own = "[[rules]]\ntool = 'scales'\ncategory = 'config'\npattern = '^(?P<file>\\S+) is off balance'"
    checkout = machine.checkout({".cimend.toml": own, "green.log": "old.toml is off balance\n"})
    (checkout.path / "red.log.gz").write_bytes(gzip.compress(b"old.toml is off balance\nnew.toml is off balance\n"))
    arguments = ("explain", "--format", "json", "--baseline", "green.log", "red.log.gz")
    explained = machine.cimend(*arguments, cwd=checkout.path).json
    assert (explained["headline"], explained["diagnosis"]["category"]) == (2, "config")
    assert explained["locations"] == [{"path": "new.toml", "line": None}]


def test_a_damaged_archive_is_named(machine):
    (machine.folder / "cut.gz").write_bytes(gzip.compress(b"error: it broke\n" * 99)[:-12])
    assert machine.cimend("explain", "cut.gz").complaint.startswith("cut.gz: Compressed file ended")
