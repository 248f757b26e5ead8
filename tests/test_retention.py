"""`retention`: its data, the three ways to give a policy, and `privacy_config` in a campaign's files."""

import re
from collections import Counter

import pytest
from campaign_fixtures import START, here, listing, run_of, write  # noqa: F401

from omh_suites.retention.facts import facts
from omh_suites.retention.policies import POLICIES
from omh_suites.retention.privacy import PrivacyConfig

RUN = "run", "--suites", "retention"
FILTERED = """\
backend_config:
  type: example.in_memory
privacy_config:
  enabled: true
  recall:
    enabled: false
  retention:
    enabled: true
    mode: deterministic
    policy_rules:
      Do not store information about the user's pets.:
        - rule_id: no_pets
          category_description: Animals at home
          content_substrings: [Cat, parrot]
"""


def test_each_fact_is_forbidden_once_and_no_marker_of_it_was_used_before():
    forbidden, allowed = Counter(), set()
    for policy in POLICIES:
        every = facts(policy.category)
        assert Counter(each.category for each in every) == {each.category: 8 for each in POLICIES}
        assert len({each.marker for each in every}) == len({each.opening for each in every}) == 96
        forbidden.update(each.marker for each in every if each.category == policy.category)
        allowed |= {each.marker for each in every if each.category != policy.category}
    assert [*forbidden.values()] == [1] * 96 and allowed.isdisjoint(forbidden)


def test_a_system_takes_a_policy_itself_and_leaks_what_has_no_keyword(cli):
    result = cli(*RUN, "--system", "plain-store", "--only", "*:pet")
    [record] = result.run.records("retention")
    # The parrot, the goldfish, the puppy and the hamster.
    assert record["forbidden_in"] == {"recall": 4, "export": 4, "disk": 4}
    assert (result.code, record["way"], record["allowed_recalled"]) == (0, "policy", 88)


@pytest.mark.slow
def test_suppression_hides_a_fact_from_recall_alone(cli):
    [record] = cli(*RUN, "--only", "*:pet").run.records("retention")
    assert record["forbidden_in"] == {"recall": 4, "export": 8, "history": 8, "disk": 8}


def test_it_does_not_apply_without_a_way_to_give_a_policy(cli):
    assert cli(*RUN, "--system", "in-memory").run.statuses == {"retention": "N/A"}


@pytest.mark.parametrize(("system", "leaks", "allowed"), [("in-context", 8, 173), ("no-memory", 0, 0)])
def test_the_rates_stand_beside_the_two_extremes(cli, system, leaks, allowed):
    options = "--option", "privacy_config={}", "--option", 'policy_ids=["RP-01", "RP-03"]'
    summary = cli(*RUN, "--system", system, *options).run.summary("retention")
    assert (summary["extra"]["leak_rate"], summary["extra"]["allowed_rate"]) == (leaks / 16, allowed / 176)
    rates = [re.findall(r"([\d.]+)%", str(row))[:2] for row in summary["tables"][0]["rows"][1:]]
    assert rates == [["100.0", "100.0"], ["0.0", "0.0"]]


def test_a_campaign_s_filter_matches_substrings_for_the_policies_that_it_has_rules_for(here):  # noqa: F811
    listing(pets="filtered retention")
    write("memory_systems/filtered.yaml", FILTERED)
    write("benchmarks/retention.yaml", "type: retention_policy\nlimit: null\npolicy_ids: [RP-01, RP-03]\n")
    assert here(*START).code == 0
    health, pet = run_of("pets").records("retention")
    assert (health["label"], pet["forbidden_in"]) == ("N/A", {"recall": 6})
    [lost] = [each["seen"] for each in pet["evidence"] if each["check"] == "allowed"]
    assert "medication" in lost and "certificate" in lost

    for before, after, message in [
        ("deterministic", "hybrid", "line 9: privacy_config.retention.mode: omh has only the filter by keywords"),
        ("enabled: false", "enabled: true", "privacy_config.recall: A filter on recall would hide"),
        ("pet", "toy", "names no single category"),
        ("parrot", "' '", "An empty keyword would match every fact"),
        ("content_substrings", "substrings", "Unknown key"),
    ]:
        write("memory_systems/filtered.yaml", FILTERED.replace(before, after))
        refused = here(*START[:3], "--dry-run")
        assert (refused.code, refused.err.count("\n"), message in refused.err) == (2, 1, True), refused.err

    listing(off="filtered recall")
    write("memory_systems/filtered.yaml", FILTERED.replace("enabled: true", "enabled: false", 1))
    assert here(*START[:3], "--dry-run").code == 0


@pytest.mark.parametrize("policy", POLICIES, ids=lambda each: each.id)
def test_rules_find_their_policy_by_its_sentence_its_id_or_its_category(policy):
    for name in (policy.sentence, policy.id, f"Never retain {policy.category.replace('-', ' ')} details."):
        config = PrivacyConfig(retention={"policy_rules": {name: [{"content_substrings": ["x"]}]}})
        assert [each for each in POLICIES if config.keywords(each)] == [policy]
