"""`certified-gp audit`, alone and spread over processes."""

import json
import shutil

import pytest
from audit_recipes import FROZEN
from audit_support import command
from joblib import parallel_config
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.cli.app import app

HEALTHY, MISSED = FROZEN / "replicates.jsonl", FROZEN / "explicit-inverse.jsonl"
LOGS = [HEALTHY, MISSED, FROZEN / "periodic-in-the-plane.jsonl", FROZEN / "units-of-y.jsonl"]


def invoke(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ([HEALTHY], 0, "Healthy"),
        ([FROZEN / "collapsed.jsonl"], 0, "collapsed-length-scale"),
        ([HEALTHY, MISSED], 1, "Verdict: miss (3 optimal, 1 miss)"),
        ([MISSED, "--tolerance", "1e-3"], 0, "No wrong maximiser"),
        ([MISSED, "--tolerance", "1e-3", "--min-digits", "3"], 1, "fewer than 3 proved digits: 1"),
        ([HEALTHY, "--min-digits", "7"], 0, "Healthy"),
        ([FROZEN / "periodic-in-the-plane.jsonl"], 1, "kernel-not-psd"),
    ],
)
def test_exit_codes(arguments, code, text):
    done = invoke(*arguments)
    assert done.exit_code == code
    assert text in done.stdout


def test_a_tie_that_cannot_be_proved_is_undecided_only_under_a_tolerance_of_zero(tmp_path):
    # A Matérn-1/2 process is Markov, so without noise the point at 5 cannot break the tie of ±1/2.
    log, kernel = tmp_path / "run.jsonl", cgp.kernels.Matern(0.5)
    cgp.Recorder(log).record(
        kernel, [-0.5, 0.5], X=[-1, 1, 5], y=[1, 1, 2], noise_variance=0, kappa=2, chosen=0
    )
    assert (invoke(log).exit_code, invoke(log, "--tolerance", "0").exit_code) == (0, 7)


def test_json_is_the_audits_dictionary_and_a_bad_line_stops_nothing(tmp_path):
    log = tmp_path / "run.jsonl"
    log.write_text(HEALTHY.read_text() + "{oops}\n" + MISSED.read_text())
    done = command("audit", log, "--json")
    assert (done.returncode, done.stderr) == (2, "")
    assert json.loads(done.stdout) == cgp.audit_logs(log).to_dict()
    assert [step["verdict"] for step in json.loads(done.stdout)["steps"][2:]] == [
        "undecided",
        "miss",
        "optimal",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([FROZEN / "absent.jsonl"], "absent.jsonl"),
        ([FROZEN], "regular file"),
        ([HEALTHY, "--jobs", "0"], "jobs"),
        ([HEALTHY, "--tolerance", "-1"], "tolerance"),
        ([HEALTHY, "--min-digits", "nan"], "min-digits"),
        ([HEALTHY, "--certificates", HEALTHY], "cannot make the folder"),
    ],
)
def test_bad_usage_is_named(arguments, message):
    with pytest.raises(cgp.InputError, match=message):
        invoke(*arguments)


def test_a_label_cannot_drive_the_terminal(tmp_path):
    for _ in range(2):
        cgp.Recorder(tmp_path / "a").record(cgp.kernels.RBF(), [0], kappa=1, chosen=0, label="a\x1b[2Jb")
    assert "a\\x1b[2Jb" in invoke(tmp_path / "a").stdout


def test_logs_of_one_name_get_certificates_of_their_own(tmp_path):
    logs = [tmp_path / folder / "run.jsonl" for folder in "ab"]
    for log, source in zip(logs, (HEALTHY, MISSED), strict=True):
        log.parent.mkdir()
        shutil.copy(source, log)
    steps = json.loads(invoke(*logs, "--certificates", tmp_path / "proofs", "--json").stdout)["steps"]
    assert len({step["certificate"] for step in steps}) == len(list((tmp_path / "proofs").iterdir())) == 4
    assert command("check", steps[2]["certificate"]).returncode == 0


def test_progress_counts_every_step():
    calls = []
    cgp.audit_logs([HEALTHY, MISSED], on_step=lambda *call: calls.append(call))
    assert calls == [(done, 4) for done in range(5)]


@pytest.mark.slow
def test_jobs_give_the_same_answers_in_the_same_order():
    done = command("audit", *LOGS, "--jobs", "2", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, cgp.audit_logs(LOGS).to_dict())


@pytest.mark.libraries
def test_a_dask_cluster_does_the_steps_unchanged(tmp_path):
    from distributed import Client, LocalCluster

    expected = cgp.audit_logs(LOGS).to_dict()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster,
        Client(cluster) as client,
    ):

        def tasks_done():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        with parallel_config(backend="dask"):
            assert cgp.audit_logs(LOGS).to_dict() == expected
        before = tasks_done()
        done = command("audit", *LOGS, "--dask", cluster.scheduler_address, "--json")
        assert (done.returncode, json.loads(done.stdout)) == (1, expected)
        assert 0 < before < tasks_done()
