"""What compose.yaml and the example workflows run, as plain processes."""

import json
import re
import subprocess
from pathlib import Path

import psutil
import pytest
from redis import AuthenticationError, Redis
from ruamel.yaml import YAML

from tests.support.programs import need
from tests.support.project import eventually
from tests.support.team import PASSWORD, team_in

ROOT = Path(__file__).parents[2]


@pytest.fixture
def team(tmp_path):
    with team_in(tmp_path) as team:
        yield team


def services(variables):
    """With the variables filled in as Compose does it."""

    def filled(found):
        return "$" if found[0] == "$$" else variables.get(found[1], found[2] or "")

    text = json.dumps(YAML(typ="safe").load(ROOT / "compose.yaml")["services"])
    return json.loads(re.sub(r"\$\$|\$\{(\w+)(?::-(.*?)|:\?.*?)?\}", filled, text))


def test_the_composed_services_run_a_plan_that_the_example_workflow_enqueues(team):
    project, redis = team.project, team.redis
    project.git("clone", "-q", "--bare", team.url, team.folder / "acme/widgets")
    team.url = str(team.folder / "acme/widgets")
    project.git("remote", "set-url", "origin", team.url)
    composed = services({"REDIS_PASSWORD": PASSWORD, "PLANLOOP_ALLOW_REPO": f"a.test/* {team.url}"})
    server, worker = composed["redis"], composed["worker"]
    need("redis-server")
    redis.kill()
    redis.process = subprocess.Popen(
        [*server["command"], "--bind", "127.0.0.1", "--port", str(redis.port)],
        cwd=redis.folder,
        env=project.env | server["environment"],
        stdout=subprocess.DEVNULL,
    )
    eventually(redis.answers)
    env = {
        name: value.replace("redis:6379", f"127.0.0.1:{redis.port}")
        for name, value in worker["environment"].items()
        if value is not None
    }
    started = team.worker("a", command=worker["command"], env=env)

    before = project.git("rev-parse", "HEAD")
    project.commit({"plans/a b.md": "- [ ] Add one\n", "plans/README.md": "Plans.\n"})
    workflow = YAML(typ="safe").load(ROOT / "docs/examples/enqueue-plan.yml")
    pushed = {"BEFORE": before, "GITHUB_SHA": "abc", "GITHUB_REF_NAME": "main"}
    pushed |= {"GITHUB_SERVER_URL": f"file://{team.folder}", "GITHUB_REPOSITORY": "acme/widgets"}
    (run_id,) = subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", workflow["jobs"]["enqueue"]["steps"][-1]["run"]],
        cwd=project.path,
        env=project.env | pushed | {"PLANLOOP_REDIS_URL": redis.url},
        text=True,
    ).split()

    assert team.ended(run_id)["exit_code"] == 0
    assert project.git("log", "-1", "--format=%cn", "feat/a-b", cwd=team.url) == "planloop"
    subprocess.run(worker["healthcheck"]["test"][1:], env=started.env, check=True)
    assert redis.client.info("persistence")["aof_enabled"]
    assert "s3cr3t" not in str([server["command"], psutil.Process(redis.process.pid).cmdline()])
    assert all(port.startswith("127.0.0.1:") for port in server["ports"])
    with pytest.raises(AuthenticationError):
        Redis.from_url(f"redis://127.0.0.1:{redis.port}").ping()
