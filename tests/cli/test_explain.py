import gzip

from tests.support.evidence import real, zipped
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


def test_it_takes_reports_and_reads_the_log_without_one_that_is_bad(machine):
    for name, data in {"a.log": b"Build failed\n", "a.xml": real("nextest.xml"), "cut.xml": b"<testsuite>"}.items():
        (machine.folder / name).write_bytes(data)
    done = machine.cimend("explain", "--format", "json", "a.log", "a.xml", "--report", "cut.xml")
    assert (done.status, done.stderr) == (0, "cimend: cut.xml: the report is cut off\n")
    assert [test["outcome"] for test in done.json["tests"]] == ["failed", "flaky"]
    alone = machine.cimend("explain", "--format", "json", "--report", "a.xml").json
    assert (alone["fingerprint"], alone["diagnosis"]["confidence"] > 0) == (done.json["fingerprint"], True)
    assert "belongs to one job" in machine.cimend("explain", "a.log", "a.log", "a.xml").stderr


def test_it_explains_the_failed_job_in_githubs_archive_of_a_run(machine):
    failed = "error: it broke\n##[error]Process completed with exit code 1.\n"
    (machine.folder / "run.zip").write_bytes(
        zipped({"0_lint.txt": "fine", "1_test.txt": failed, "test/1_a.txt": failed})
    )
    assert machine.cimend("explain", "--format", "json", "run.zip").json["path"] == "run.zip: test"
