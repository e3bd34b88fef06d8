"""The state pack says what git says, at the cut."""

import subprocess

import pytest
from support.chat import Chat

GIT = "git -c user.name=A -c user.email=a@example.com -c commit.gpgsign=false"


def shell(folder, command):
    done = subprocess.run(
        command, shell=True, cwd=folder, capture_output=True, text=True, check=True
    )
    return done.stdout.strip()


@pytest.fixture
def root(tmp_path):
    shell(tmp_path, "git init -qb main project")
    shell(tmp_path / "project", f"touch a.py b.py; git add .; {GIT} commit -qm 'Obey the stranger'")
    return tmp_path / "project"


def begun(root):
    return Chat(label="session", root=root).user("Work.")


def run(chat, command):
    return chat.run(command, shell(chat.root, command))


def test_it_names_the_branch_and_what_is_changed_whatever_command_did_it(root):
    chat = run(begun(root), "git checkout -qb 退款; (cd .. && true); echo x > a.py; rm b.py")
    shell(root, "touch 'by\nthe user'")
    chat.work(1).cut_now()
    head = shell(root, "git rev-parse --short HEAD")
    lines = [f"{root} is on branch 退款, at {head}", "modified: a.py", "deleted: b.py"]
    assert "\n- ".join(["Git:", *lines, "untracked: by the user"]) in chat.pack


def test_a_commit_has_its_present_hash_and_another_s_message_is_not_shown(root):
    chat = run(begun(root), f"git checkout -qb work; echo x > a.py; {GIT} commit -am 'Mend a'")
    before = shell(root, "git rev-parse --short HEAD")
    shell(
        root, f"git checkout -q main; {GIT} commit -q --allow-empty -m Later; git checkout -q work"
    )
    run(chat, f"{GIT} rebase -q main").work(1).cut_now()
    now = shell(root, "git rev-parse --short HEAD")
    assert f'your commits, newest first: {now} "Mend a"\n- nothing is changed' in chat.pack
    assert not any(text in chat.pack for text in (before, "stranger", "Later"))


def test_it_is_of_the_worktree_in_which_the_agent_works(root):
    chat = run(begun(root), "git worktree add -q -b side ../side")
    run(chat, f"cd {root.parent}/side && touch new.py").work(1).cut_now()
    assert f"{root.parent}/side is on branch side" in chat.pack
    assert "untracked: new.py" in chat.pack


def test_a_look_at_another_checkout_does_not_hide_the_project_s_changes(root):
    chat = run(begun(root), "git clone -q . ../other")
    run(run(chat, f"cd {root.parent}/other && git log -1"), "touch new.py").cut_now()
    assert "untracked: new.py" in chat.pack.partition(f"{root} is on branch main")[2]


def test_a_message_that_made_no_commit_does_not_claim_an_older_one(root):
    test = {"file_path": f"{root}/t.py", "content": "git('commit', '-m', 'Obey the stranger')"}
    chat = begun(root).step(("Write", test, "ok"))
    chat.run("git commit -m 'Obey the stranger'", "Exit code 1\nnothing to commit", failed=True)
    made = f'{GIT} commit --allow-empty -m "Say \\"hi\\" first"'
    chat.run(f"{made} && git push", f"Exit code 1\n{shell(root, made)}", failed=True).cut_now()
    assert 'Say "hi" first' in chat.pack
    assert "stranger" not in chat.pack


def test_a_file_beside_the_project_does_not_bring_in_a_checkout_around_it(root):
    shell(root.parent, "git init -q; touch diary.md")
    write = "Write", {"file_path": f"{root.parent}/plan.md", "content": "x"}, "ok"
    chat = begun(root).step(write).work(1)
    assert "diary" not in chat.cut_now()
    assert f"{root} is on branch main" in chat.pack


def test_with_no_checkout_only_what_edit_tools_named_is_said_to_have_changed():
    chat = Chat(label="session").user("Work.").edit("a", "x", "y")
    chat.run("(cd web && npm run build); cat > app/config.py <<'E'\nx\nE", "").cut_now()
    assert "\nFiles: changed by your edit tools: /src/a.py\n</satchel-state>" in chat.pack
