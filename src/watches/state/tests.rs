use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::watches::news::NewsKind::*;
use crate::watches::{
    Watch, WatchSpec,
    alerts::policy::{self, Reason, Situation, Verdict},
};

fn watch(rule: Rule) -> Watch {
    let mut watch =
        WatchSpec { command: Some("true".into()), ..<_>::default() }.resolve(None).unwrap();
    watch.rule = rule;
    watch
}

/// `!` is a failed check, `?` one made while offline, `^` one behind a dead parent, and `,` a line break.
fn check(word: &str, minute: usize) -> Check {
    let seen = match word {
        "!" => Seen::Failed("HTTP 503".to_owned()),
        "?" => Seen::Unknown,
        "^" => Seen::Behind("Router".to_owned()),
        text => {
            Seen::Content(Reading::Text(Text { plain: text.replace(',', "\n"), ..Text::default() }))
        }
    };
    Check { at: minute as Millis * MINUTE, took: 10, ..Check::untimed(seen) }
}

/// The news that is told of a check each minute, with the number of the check that brought it.
fn play(watch: &Watch, script: &str) -> Vec<(usize, News)> {
    let mut checks = script.split(' ').enumerate().map(|(minute, word)| check(word, minute));
    let (mut state, mut baseline) = State::begin(watch, &checks.next().unwrap()).unwrap();
    let told = checks.zip(1..).flat_map(|(check, number)| {
        let mut all = state.step(watch, MINUTE, &mut baseline, &check);
        let situation = Situation {
            now: check.at,
            interval: MINUTE,
            is_flapping: state.unstable,
            quiet_until: None,
            snoozed_until: None,
            is_acknowledged: false,
        };
        all.retain(|news| {
            policy::decide(news.kind, watch, &situation) != Verdict::Suppress(Reason::Flapping)
        });
        all.into_iter().map(move |news| (number, news))
    });
    told.collect()
}

fn kinds(rule: Rule, script: &str) -> Vec<(usize, NewsKind)> {
    play(&watch(rule), script).into_iter().map(|(number, news)| (number, news.kind)).collect()
}

#[test]
fn an_outage_is_told_when_it_starts_and_ends_and_a_blip_never() {
    let told = play(&watch(Rule::Down), "a ! a a ! ! ! ! a a a");
    assert_eq!(
        told.iter().map(|it| (it.0, it.1.kind)).collect::<Vec<_>>(),
        [(5, Started), (9, Ended)]
    );
    assert_eq!((&*told[0].1.detail, &*told[1].1.headline), ("HTTP 503", "is up, after 4m"));
}

#[test]
fn failures_keep_the_baseline_and_three_are_a_broken_watch() {
    assert_eq!(kinds(Rule::Changes, "a ! a ! ! a"), []);
    assert_eq!(kinds(Rule::Changes, "a ! ! ! ! b"), [(3, Broken), (5, Mended), (5, Changed)]);
    assert_eq!(kinds(Rule::Lacks("a".into()), "a ! ! a"), []);
    assert_eq!(kinds(Rule::Below(5.0), "9 x x x 4"), [(3, Broken), (4, Mended), (4, Started)]);
}

#[test]
fn order_is_no_news_but_leaving_and_returning_are() {
    let told = play(&watch(Rule::Changes), "a,b b,a b a,b");
    let details: Vec<_> = told.iter().map(|(number, news)| (*number, &*news.detail)).collect();
    assert_eq!(details, [(2, "− a"), (3, "+ a")]);
}

#[test]
fn flipping_is_told_once_and_then_how_it_settled() {
    let flips = kinds(Rule::Down, "a ! a ! a ! a ! a ! a ! ! ! ! ! ! ! !");
    assert_eq!(flips, [(8, Unstable), (17, Started)]);
    let pages = kinds(Rule::Changes, "a b a b a b a c c c c c c c");
    assert_eq!(pages, [(1, Changed), (2, Changed), (3, Changed), (4, Unstable), (12, Changed)]);
}

#[test]
fn a_moving_value_is_news_each_time_until_it_proves_to_be_a_clock() {
    let told = kinds(Rule::Changes, "0 1 2 3 4 5 6 7 8 9 10 11 12");
    assert_eq!((told.len(), told[8].1, told[9].1), (10, Changed, Unstable));
}

#[test]
fn being_offline_marks_nothing_down() {
    assert_eq!(kinds(Rule::Down, "a ? ? ? ? a"), [(5, Online)]);
}

#[test]
fn slowness_needs_two_checks() {
    let watch = watch(Rule::Slower(500));
    let (mut state, mut baseline) = State::begin(&watch, &check("a", 0)).unwrap();
    let told = [900, 100, 900, 900, 900].map(|took| {
        state.step(&watch, MINUTE, &mut baseline, &Check { took, ..check("a", 1) }).len()
    });
    assert_eq!(told, [0, 0, 0, 1, 0]);
}

#[test]
fn a_certificate_is_warned_of_three_times_and_its_successor_afresh() {
    let watch = watch(Rule::Down);
    let (mut state, mut baseline) = <(State, Baseline)>::default();
    let days = (0..60).filter(|day| {
        let certified_until = Some(if *day < 30 { 30 * DAY } else { 60 * DAY });
        let check = Check { at: day * DAY, certified_until, ..check("a", 0) };
        !state.step(&watch, DAY, &mut baseline, &check).is_empty()
    });
    assert_eq!(days.collect::<Vec<_>>(), [16, 23, 29, 46, 53, 59]);
}

#[test]
fn a_change_deep_in_a_long_line_is_shown() {
    let line = |fee| format!("{} the fee is {fee}. {}", "terms ".repeat(90), "more ".repeat(90));
    let shown = diff::lines(&line("2%"), &Text { plain: line("3%"), ..Text::default() }).short;
    assert!(shown.contains("fee is 2%") && shown.contains("fee is 3%") && shown.len() < 450);
}

fn rule(when: &str, value: &str) -> Rule {
    Rule::Changes.updated(Some(when), Some(value)).unwrap()
}

fn numbers(rule: Rule, script: &str) -> Vec<usize> {
    kinds(rule, script).into_iter().map(|(number, _)| number).collect()
}

#[test]
fn a_move_counts_from_the_last_notice() {
    let prices = "100 95 120 90 85 81 81 49";
    assert_eq!(numbers(rule("drops", "10%"), prices), [3, 5, 7]);
    assert_eq!(numbers(rule("drops", "by 15"), prices), [4, 7]);
    assert_eq!(numbers(rule("drops", ""), prices), [1, 3, 4, 5, 7]);
    assert_eq!(numbers(rule("rises", "20 percent"), "100 119 120 60 143 144"), [2, 5]);
    assert_eq!(numbers(rule("drops", "0.10"), "0.30 0.20"), [1]);
    assert_eq!(numbers(Rule::Lowest, "60 80 65 60 59 70 59 58"), [4, 7]);
}

#[test]
fn a_price_is_told_with_the_old_one_the_change_and_the_lowest() {
    let detail = |rule, script| play(&watch(rule), script).pop().unwrap().1.detail;
    let rise = detail(rule("rises", "10%"), "£100 £80.50 £125");
    assert_eq!(rise, "Was £100, now £125: up £25 (25%)\nLowest so far: £80.50");
    let record = detail(Rule::Lowest, "60€ 80€ 59.50€");
    assert_eq!(
        record,
        "59.50€\nWas 80 €, now 59.50 €: down 20.50 € (26%)\nLowest so far: 59.50 € (before: 60 €)"
    );
    assert!(detail(Rule::Below(40.0), "$55 $38").contains("Was $55, now $38: down $17 (31%)"));
}

#[test]
fn a_move_needs_its_confirmations_and_its_currency() {
    let mut patient = watch(rule("drops", "any"));
    patient.options.confirm = Some(2);
    let told = play(&patient, "100 1 100 90 90");
    assert_eq!(
        told.iter().map(|it| (it.0, &*it.1.headline)).collect::<Vec<_>>(),
        [(4, "dropped to 90")]
    );
    assert_eq!(kinds(Rule::Lowest, "$100 £80 £80 £80 $100"), [(3, Broken), (4, Mended)]);
}

#[test]
fn a_regex_holds_on_any_line_and_stillness_after_its_length() {
    assert_eq!(
        kinds(rule("matches", r"^v2\.\d$"), "v1.9 a,v2.0 v2.1 v2.10"),
        [(1, Started), (3, Ended)]
    );
    assert_eq!(kinds(rule("unchanged", "for 2m"), "a a b b b b c"), [(4, Started), (6, Ended)]);
    let watch = watch(rule("unchanged", "2m"));
    let (mut state, mut baseline) = State::begin(&watch, &check("a", 0)).unwrap();
    let same = Check { seen: Seen::Same, ..check("a", 2) };
    assert_eq!(state.step(&watch, MINUTE, &mut baseline, &same)[0].headline, "is unchanged for 2m");
}

#[test]
fn an_outage_is_repeated_until_it_begins_to_end() {
    let mut watch = watch(Rule::Down);
    watch.options = serde_json::from_str(r#"{"repeat": 120000}"#).unwrap();
    let told = play(&watch, "a ! ! ! ! ! ! ! a a a a");
    let kinds: Vec<_> = told.iter().map(|it| (it.0, it.1.kind)).collect();
    assert_eq!(kinds, [(2, Started), (4, Still), (6, Still), (9, Ended)]);
    assert_eq!(told[2].1.headline, "is still down, after 5m");
}

#[test]
fn failures_behind_a_dead_parent_are_told_only_if_they_outlast_it() {
    assert_eq!(kinds(Rule::Down, "a ! ^ ^ ^ a a"), []);
    assert_eq!(kinds(Rule::Down, "a ! ^ ^ ! !"), [(5, Started)]);
    assert_eq!(kinds(Rule::Changes, "a ^ ^ ^ ^ b"), [(5, Changed)]);
}

#[test]
fn words_and_regexes_are_read_as_people_type_them() {
    for value in ["balcony or garden", "with balcony, garden", "balcony|garden"] {
        assert_eq!(rule("new", value).to_string(), "has a new item with \"balcony\" or \"garden\"");
    }
    assert!(Rule::Changes.updated(Some("new"), Some("below 1000")).is_err());
    assert_eq!(kinds(rule("matches", "/open/i"), "Shut Open"), [(1, Started)]);
    assert_eq!(kinds(rule("lacks", "We’re"), "We're gone"), [(1, Started)]);
}

#[test]
fn a_repeated_call_is_news_only_with_called() {
    for (rule, told) in [(Rule::Called, 3), (Rule::Changes, 2)] {
        let mut watch =
            WatchSpec { url: Some("push".into()), ..<_>::default() }.resolve(None).unwrap();
        watch.rule = rule;
        let (mut state, mut baseline) = <(State, Baseline)>::default();
        let news =
            ["a", "a", "b"].map(|body| state.step(&watch, 0, &mut baseline, &check(body, 0)));
        assert_eq!(news.concat().len(), told);
    }
}

#[test]
fn stock_is_told_when_it_comes_and_when_it_goes() {
    let watch = watch(Rule::Available);
    let stock = |is_available| {
        let stock =
            crate::watches::reading::Stock { is_available, shown: String::new(), price: None };
        Check::untimed(Seen::Content(Reading::Stock(stock)))
    };
    let (mut state, mut baseline) = State::begin(&watch, &stock(false)).unwrap();
    let news =
        [false, true, true, false].map(|it| state.step(&watch, 0, &mut baseline, &stock(it)));
    assert_eq!(
        news.map(|it| it.first().map(|it| it.kind)),
        [None, Some(Started), None, Some(Ended)]
    );
}

fn script(words: &'static [&str]) -> impl Strategy<Value = String> {
    let rest = prop::collection::vec(prop::sample::select(words), 0..60);
    rest.prop_map(|rest| [&words[..1], &rest].concat().join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Whatever happened before, once a value has stayed put the last word is true of it.
    #[test]
    fn the_last_word_is_the_truth(start in script(&["9", "1", "!"]), is_low: bool, confirm in 1..4_u32) {
        let mut watch = watch(Rule::Below(5.0));
        watch.options.confirm = Some(confirm);
        let told = play(&watch, &(start + &if is_low { " 1" } else { " 9" }.repeat(12)));
        let mut said = told.iter().map(|it| it.1.kind).filter(|it| !matches!(it, Broken | Mended));
        let last = said.clone().next_back();
        prop_assert_eq!(last == Some(Started), is_low);
        prop_assert_ne!(last, Some(Unstable));
        // No condition starts twice without a word in between.
        let mut before = said.next();
        prop_assert!(said.all(|kind| before.replace(kind) != Some(kind)));
    }

    #[test]
    fn failures_alone_never_trigger_a_content_rule(script in script(&["a", "!", "?"])) {
        for rule in [Rule::Changes, Rule::Lacks("a".into()), Rule::Contains("503".into())] {
            let told = kinds(rule, &script);
            prop_assert!(told.iter().all(|(_, kind)| matches!(kind, Broken | Mended | Online)));
        }
    }

    #[test]
    fn a_change_is_never_told_without_its_diff(script in script(&["a", "b", "a,b", "b,a", "!"])) {
        let told = play(&watch(Rule::Changes), &script);
        prop_assert!(told.iter().all(|(_, news)| news.kind != Changed || !news.detail.is_empty()));
    }
}

#[test]
fn timeouts_make_a_watch_slow_and_not_broken() {
    let watch = watch(Rule::Slower(100));
    let (mut state, mut baseline) = State::begin(&watch, &check("up", 0)).unwrap();
    let timeout = |minute| Check { took: 30_000, ..check("!", minute) };
    let checks = (1..5).map(timeout).chain((5..8).map(|minute| check("up", minute)));
    let news = checks.flat_map(|check| state.step(&watch, MINUTE, &mut baseline, &check));
    assert_eq!(news.map(|news| news.kind).collect::<Vec<_>>(), [Started, Ended]);
}
