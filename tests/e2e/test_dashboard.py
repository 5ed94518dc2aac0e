import psutil
import pytest
from playwright.sync_api import expect

from tests.support.dashboard import chromium, serve_dashboard
from tests.support.project import blocked, eventually

MARKUP = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'

expect.set_options(timeout=30_000)


@pytest.fixture
def page(lone_project):
    """It fails the test on any error in the page, and on any request beyond this machine."""
    faults, asked = [], []
    with chromium(lone_project.env) as browser:
        page = browser.new_context().new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", asked.append)
        yield page
    assert faults == []
    assert asked
    assert [r.url for r in asked if not r.url.startswith("http://127.0.0.1:")] == []
    assert [r.url for r in asked if "token" in r.headers.get("referer", "")] == []


def test_a_run_is_followed_and_steered_by_keyboard_and_its_text_stays_text(lone_project, page):
    project = lone_project
    project.commit({"plan.md": f"- [ ] Add `{MARKUP}`\n- [ ] Add two\n- [ ] Add three\n"})
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": MARKUP}]}}
    report = {"status": "done", "summary": f"Did {MARKUP}", "findings": ["A finding"]}
    project.hold(task="img", then=f"echo '{MARKUP}' > page.html", events=[said], report=report)
    project.agent(task="two", sh="sleep 600")
    press, state = page.keyboard.press, page.locator(".heading .badge")

    with serve_dashboard(project) as dashboard:
        page.goto(dashboard.url)
        expect(page.get_by_text("No runs yet")).to_be_visible()
        assert dashboard.token not in page.url
        project.start("-d")
        expect(page.locator(".run .why")).to_contain_text(MARKUP)
        press("j")
        press("Enter")
        expect(page.locator(".node.busy .note")).to_have_text(MARKUP)

        page.get_by_role("button", name="Pause").press("Enter")
        expect(state).to_have_text("Paused")
        project.release()
        expect(page.locator("tbody .badge")).to_have_text(["Done", "Open", "Open"])
        expect(page.locator(".edges path")).to_have_count(2)
        expect(page.get_by_role("button", name="Resume")).to_be_focused()

        press("j")
        press("Enter")
        drawer = page.get_by_role("dialog", name="Task")
        for text in (f"Did {MARKUP}", "A finding", f"+{MARKUP}", "$0.01"):
            expect(drawer).to_contain_text(text)
        press("Escape")
        expect(drawer).to_be_hidden()

        page.get_by_role("link", name="Logs").press("Enter")
        expect(page.get_by_role("log")).to_contain_text(MARKUP)
        page.get_by_role("button", name="Resume").press("Enter")
        expect(page.get_by_role("log")).to_contain_text("task 2/3 start")
        page.get_by_role("button", name="Stop").press("Enter")
        page.get_by_role("button", name="Stop the run").press("Enter")
        expect(state).to_have_text("Stopped")
        expect(page.get_by_role("log").get_by_text("exit 14")).to_have_count(1)
        assert page.evaluate("window.hacked") is None
        assert page.locator("main img, main script").count() == 0

        page.set_viewport_size({"width": 360, "height": 740})
        for tab in ("Tasks", "Checks", "Jobs", "Details"):
            page.get_by_role("link", name=tab, exact=True).press("Enter")
            expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360

        with serve_dashboard(project) as second:
            page.context.new_page().goto(second.url)
        page.get_by_role("button", name="Switch to the dark theme").press("Enter")
        page.goto(dashboard.origin)
        expect(page.locator(".group h2")).to_have_text("Needs you")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        broke = {"is_error": True, "api_error_status": 402}
        project.agent(task="Add four", report=None, result=broke)
        project.commit({"more.md": "- [ ] Add four\n"}, push=False)
        project.planloop("start", "more.md", "--as-worktree", "-d")
        expect(page.get_by_text("Held by an empty credit balance")).to_be_visible()
        press("/")
        page.keyboard.type("nothing like it")
        expect(page.get_by_text("No run matches.")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_only_its_own_pages_with_the_token_are_served_and_redis_may_restart(lone_project):
    project = lone_project
    project.agent(task="two", sh="true", report=blocked("No password."))
    run_id = project.start("--json", code=13).data["run"]["id"]
    run = f"/api/runs/{run_id}"

    with serve_dashboard(project) as dashboard:
        ask = dashboard.ask
        reads = [(path, "GET") for path in ("/api/runs", run, f"{run}/task", "/app.py")]
        for path, method in [*reads, (f"{run}/stop", "POST")]:
            for wrong in ("", "Bearer wrong", "Bearer é"):
                assert ask(path, method, Authorization=wrong).status == 401
            assert ask(path, method, Host=f"example.com:{dashboard.port}").status == 403
            assert ask(path, method, Origin="http://127.0.0.1:1").status == 403
        shell = ask("/", Authorization="")
        assert shell.status == 200
        assert "default-src 'none'" in shell.headers["Content-Security-Policy"]
        assert ask("/app.py").status == 404
        assert ask(f"{run}/stop").status == 405
        assert ask(f"{run}?events=x").status == ask("/api/runs/nothing").status == 400
        assert f"planloop continue -s {run_id}" in ask(f"{run}/resume", "POST").text

        first = dashboard.data(run)
        again = dashboard.data("{}?job={job}&events={events}".format(run, **first["cursors"]))
        assert first["events"][-1]["name"] == "exit"
        assert (again["events"], again["jobs"], again["checklist"]) == ([], [], None)

        taken = project.planloop("ui", "--port", dashboard.port, code=2)
        assert "--port 0" in taken.err
        server = project.planloop("workers", "--json").data["broker"]["pid"]
        psutil.Process(server).kill()
        counts = eventually(lambda: dashboard.data("/api/runs").get("counts"))
        assert counts == {"attention": 1, "active": 0, "ended": 0}

    one, two = (project.planloop("logs", "--task", number).out for number in (1, 2))
    assert "+Add one" in one
    assert "Could not." in two
    assert "+Add one" not in two
