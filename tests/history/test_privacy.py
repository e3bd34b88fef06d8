import pytest

KEY = "sk-ant-api03-" + "Zq8xR2mVb7" * 9 + "abcAA"
PASSWORD = "S3cr3tPassw0rd"
OWN_KEY = "gateway7key8of9no0form"


def test_keys_and_passwords_reach_neither_the_index_nor_a_hand_over(user):
    printed = f"postgres://admin:{PASSWORD}@db.internal/shop\n{OWN_KEY}"
    call = ("Bash", {"command": f"curl -H 'x-api-key: {KEY}' gateway"}, printed, True)
    user.claude("one", (f"My key is {KEY}, use it", call, f"Set DB_PASSWORD={PASSWORD} now."))
    asked = (["recall", "key postgres gateway now"], ["handover"], ["handover", "--list"])
    shown = "".join(user.satchel(*each, ANTHROPIC_AUTH_TOKEN=OWN_KEY).stdout for each in asked)
    assert "db.internal" in shown
    for secret in (KEY[13:33], PASSWORD, OWN_KEY):
        assert secret not in shown
        assert secret.lower().encode() not in user.stored().lower()


def test_nothing_is_indexed_before_the_user_has_been_told(user):
    user.claude("one", ("quartz", "ok"))
    by_an_agent = user.satchel("recall", "quartz", CODEX_THREAD_ID="t")
    assert (by_an_agent.stdout, user.stored()) == ("", b"")
    assert "one provider can then reach another" in user.satchel("recall", "quartz").stderr
    assert user.satchel("recall", "quartz").stderr == ""
    assert user.hits("quartz", CODEX_THREAD_ID="t")


@pytest.mark.parametrize("setting", ["SATCHEL_HISTORY", "SATCHEL_KEEP_VIEWS"])
def test_a_setting_turns_it_off_and_gc_then_deletes_the_index(user, setting):
    user.claude("one", ("quartz", "ok"))
    assert user.hits("quartz")
    off = {setting: "false"}
    assert user.hits("quartz", **off) == []
    assert "false in the settings" in user.satchel("handover", **off).stderr
    user.satchel("gc", **off)
    assert b"quartz" not in user.stored()


def test_a_project_that_turns_it_off_stays_out_of_a_search_of_all(user, tmp_path):
    user.claude("one", ("quartz", "ok"))
    (user.project / "satchel.toml").write_text("[store]\nhistory = false\n")
    assert user.hits("--all", "quartz", cwd=tmp_path) == []
    assert b"quartz" not in user.stored()


@pytest.mark.parametrize("how", [["--conversation", "on"], ["--all"]])
def test_an_erased_conversation_does_not_return_from_its_transcript(user, how):
    user.claude("one", ("quartz", "ok"))
    user.claude("two", ("basalt", "ok"))
    assert user.hits("quartz")
    assert user.satchel("gc", *how).returncode == 0
    assert b"quartz" not in user.stored()
    user.claude("one", ("quartz", "ok"), ("more", "ok"))
    user.claude("later", ("granite", "ok"), days_ago=-1)
    left = {hit["text"] for hit in user.hits("quartz basalt granite")}
    assert left == ({"granite"} if how == ["--all"] else {"granite", "basalt"})
    assert "quartz" not in user.satchel("handover", "one").stdout
    assert b"quartz" not in user.stored()


def test_what_has_expired_leaves_the_index(user):
    user.claude("ancient", ("flint", "ok"), days_ago=100)
    user.claude("old", ("quartz", "ok"), days_ago=40)
    user.claude("new", ("basalt", "ok"))
    assert len(user.hits("flint quartz basalt")) == 2
    user.satchel("gc", "--set", "keep_days=30")
    assert [word in user.stored() for word in (b"flint", b"quartz", b"basalt")] == [0, 0, 1]
