use chrono::{NaiveDate, TimeDelta};
use proptest::{
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};

use super::*;
use crate::time::{
    DAY, MINUTE,
    calendar::{Calendar, Days, MonthDay, WEEK},
    show,
};

/// Friday 2027-03-26, 12:00 in Berlin, two days before the clocks go forward.
const NOW: Millis = 1_806_058_800_000;

fn berlin() -> Zone {
    "Europe/Berlin".parse().unwrap()
}

fn runs(schedule: &Schedule, count: usize) -> String {
    let runs = schedule.runs_after(NOW, berlin()).take(count).map(|run| show(run, berlin()));
    runs.collect::<Vec<_>>().join(", ").replace("2027-", "")
}

/// The next runs of a phrase, which has to mean the same before and after a text.
fn read(phrase: &str, count: usize) -> String {
    let when = parse_when(phrase, NOW, berlin()).unwrap_or_else(|why| panic!("{phrase}: {why}"));
    for typed in [format!("{phrase} feed the geese"), format!("me to feed the geese {phrase}")] {
        let found = parse_reminder(&typed, NOW, berlin()).map_err(|why| why.to_string());
        assert_eq!(found, Ok((when.clone(), "feed the geese".to_owned())), "{typed}");
    }
    runs(&when.schedule, count)
}

#[test]
fn single_moments() {
    for (phrase, expected) in [
        ("in 20m", "03-26 12:20"),
        ("in an hour and a half", "03-26 13:30"),
        ("in 1h30", "03-26 13:30"),
        ("twenty-five minutes from now", "03-26 12:25"),
        ("in 3 days", "03-29 12:00"),
        ("in 72 hours", "03-29 13:00"),
        ("in 2 months at 8am", "05-26 08:00"),
        ("a week from tomorrow", "04-03 09:00"),
        ("18:30", "03-26 18:30"),
        ("at 9", "03-26 21:00"),
        ("tomorrow at 9", "03-27 09:00"),
        ("tomorrow at 4", "03-27 16:00"),
        ("tomorrow at 8 p.m.", "03-27 20:00"),
        ("Tomorrow 18h30", "03-27 18:30"),
        ("12am tomorrow", "03-27 00:00"),
        ("quarter to seven this evening", "03-26 18:45"),
        ("today at 11 p", "03-26 23:00"),
        ("tomorrow late afternoon", "03-27 17:00"),
        ("tomorrow at 0530 hours", "03-27 05:30"),
        ("tomorrow 24:00", "03-28 00:00"),
        ("monday at midnight", "03-29 00:00"),
        ("tomorrow 9:00 Pacific/Pago_Pago", "03-27 21:00"),
        ("tomorrow 23:00 Pacific/Kiritimati", "03-27 10:00"),
        ("tonight at 1", "03-27 01:00"),
        ("friday 11:00", "04-02 11:00"),
        ("next friday at 13:00", "04-02 13:00"),
        ("on monday at noon", "03-29 12:00"),
        ("thursday next week", "04-01 09:00"),
        ("end of the month", "03-31 09:00"),
        ("the first monday of june", "06-07 09:00"),
        ("3 March at 5pm", "2028-03-03 17:00"),
        ("Sat, April 3rd, 2027 7.15 pm", "04-03 19:15"),
        ("the twenty-first of May", "05-21 09:00"),
        ("24.12. 18:00", "12-24 18:00"),
        ("5.6.2027", "06-05 09:00"),
        ("5/6", "06-05 09:00"),
        ("6/25", "06-25 09:00"),
        ("29 feb", "2028-02-29 09:00"),
        ("2027-03-28 02:30", "03-28 03:00"),
        ("2027-05-01T08:00", "05-01 08:00"),
        ("2027-05-01T08:00:00.000Z", "05-01 10:00"),
        ("2027-05-01T08:00:00-04:00", "05-01 14:00"),
        ("9am PDT", "03-26 17:00"),
        ("tomorrow 9:00 Tokyo time", "03-27 01:00"),
        ("18:00 UTC+5:30", "03-26 13:30"),
    ] {
        assert_eq!(read(phrase, 3), expected, "{phrase}");
    }
}

#[test]
fn repeats() {
    for (phrase, expected) in [
        ("daily 8:00", "03-27 08:00, 03-28 08:00, 03-29 08:00"),
        ("every 1d", "03-27 12:00, 03-28 12:00, 03-29 12:00"),
        ("every 24h", "03-27 12:00, 03-28 13:00, 03-29 13:00"),
        ("every day at 02:30", "03-27 02:30, 03-28 03:00, 03-29 02:30"),
        ("every day 8:00 and 20:00", "03-26 20:00, 03-27 08:00, 03-27 20:00"),
        ("every 2 hours on the hour", "03-26 14:00, 03-26 16:00, 03-26 18:00"),
        ("hourly at :15", "03-26 12:15, 03-26 13:15, 03-26 14:15"),
        ("three times a day", "03-26 15:00, 03-26 21:00, 03-27 09:00"),
        ("every 4 hours from 9 to 5 on weekdays", "03-26 13:00, 03-26 17:00, 03-29 09:00"),
        ("every mon and thu at 6pm", "03-29 18:00, 04-01 18:00, 04-05 18:00"),
        ("mon-fri 7:30", "03-29 07:30, 03-30 07:30, 03-31 07:30"),
        ("every evening except saturday", "03-26 19:00, 03-28 19:00, 03-29 19:00"),
        ("every other tuesday", "03-30 09:00, 04-13 09:00, 04-27 09:00"),
        ("every 3 weeks", "04-16 12:00, 05-07 12:00, 05-28 12:00"),
        ("monthly on the 31st", "03-31 09:00, 04-30 09:00, 05-31 09:00"),
        ("every 1st and 15th at noon", "04-01 12:00, 04-15 12:00, 05-01 12:00"),
        ("first Monday of every month", "04-05 09:00, 05-03 09:00, 06-07 09:00"),
        ("every last friday of the month 16:00", "03-26 16:00, 04-30 16:00, 05-28 16:00"),
        ("on the last day of each month", "03-31 09:00, 04-30 09:00, 05-31 09:00"),
        ("every year on 29 February", "2028-02-29 09:00, 2029-02-28 09:00, 2030-02-28 09:00"),
        ("every day at 9am EST", "03-26 14:00, 03-27 14:00, 03-28 15:00"),
        ("every 2 days starting 1 April at 7am", "04-01 07:00, 04-03 07:00, 04-05 07:00"),
        ("every 90 minutes from tomorrow 8:00", "03-27 08:00, 03-27 09:30, 03-27 11:00"),
    ] {
        assert_eq!(read(phrase, 3), expected, "{phrase}");
    }
}

#[test]
fn an_end_includes_its_last_run() {
    for (typed, end) in [
        ("every day 18:00 until monday pills", "2027-03-29 23:59"),
        ("every day 8:00 pills for 3 days", "2027-03-30 07:59"),
        ("every 10m for an hour stir", "2027-03-26 13:00"),
        ("every day 8:00 from 1 May to 5 May pills", "2027-05-05 23:59"),
    ] {
        let (when, _) = parse_reminder(typed, NOW, berlin()).unwrap();
        assert_eq!(show(when.until.unwrap(), berlin()), end, "{typed}");
    }
}

#[test]
fn the_text_keeps_its_own_words() {
    for (typed, next, text) in [
        ("at 0:05 3 eggs", "03-27 00:05", "3 eggs"),
        ("in 1 minute a day off", "03-26 12:01", "a day off"),
        ("every day 7:30 plan the day", "03-27 07:30", "plan the day"),
        ("every day 7:00 meditate for 10 minutes", "03-27 07:00", "meditate for 10 minutes"),
        ("at 5pm buy tickets for Friday", "03-26 17:00", "buy tickets for Friday"),
        ("at 5pm buy sun cream", "03-26 17:00", "buy sun cream"),
        ("monday send the weekly report", "03-29 09:00", "send the weekly report"),
        ("tomorrow call Ann at 5pm", "03-27 17:00", "call Ann"),
        ("turn the heating on at 6pm", "03-26 18:00", "turn the heating on"),
        ("me in 5m: to look at 3 flats", "03-26 12:05", "look at 3 flats"),
        ("in 5m “the 9am train on Monday”", "03-26 12:05", "the 9am train on Monday"),
        ("every monday at 6pm bins\nout", "03-29 18:00", "bins\nout"),
        ("every day 9am check the sun", "03-27 09:00", "check the sun"),
        ("every 5m 喝水", "03-26 12:05", "喝水"),
    ] {
        let (when, found) =
            parse_reminder(typed, NOW, berlin()).unwrap_or_else(|why| panic!("{typed}: {why}"));
        assert_eq!((&*runs(&when.schedule, 1), &*found), (next, text), "{typed}");
    }
}

#[test]
fn what_is_not_read_whole_is_named() {
    for (typed, named) in [
        ("soonish tea", "soonish tea"),
        ("tomorrow 9 call the bank", "`9`"),
        ("tomorrow at 25:00 call", "25:00"),
        ("friday before lunch call", "`before`"),
        ("9am thrusday call", "`thrusday`"),
        ("at 5pm sun cream", "`sun`"),
        ("in 5m call Ann tomorrow about the car", "`tomorrow`"),
        ("every day 8:00 pills for 10 days with food", "`for 10 days`"),
        ("2 days before 5 May post it", "`5 May`"),
        ("in 1h watch 60 Minutes", "`60 Minutes`"),
        ("at 9am read USA Today", "`Today`"),
        ("every day 8am keep the gate shut until noon", "noon"),
        ("at 5pm call mum on firday", "`firday`"),
        ("at 9am water plants dialy", "`dialy`"),
        ("tomorrow 1730 fetch the kids", "`1730`"),
        ("tomorrow at 9;30 dentist", "9;30"),
        ("tomorrow 9am Lodnon time call", "`Lodnon`"),
        ("every day 8am pills 10 times", "`10 times`"),
        ("9:00 morgen Zahnarzt", "`morgen`"),
        ("Zahnarzt um 9:00", "`um`"),
    ] {
        match parse_reminder(typed, NOW, berlin()) {
            Err(PhraseError::Unread(why)) => assert!(why.contains(named), "{typed}: {why}"),
            other => panic!("{typed}: {other:?}"),
        }
    }
}

#[test]
fn a_time_that_is_past_impossible_or_one_of_two_is_refused() {
    for (typed, cause) in [
        ("today 8:00 tea", "in the past"),
        ("2020-01-01 10:00 tea", "in the past"),
        ("31 April tea", "no day 31 in month 4"),
        ("monday 1 April tea", "is a Thursday"),
        ("5/6 tea", "5 June 2027 at 09:00` or `on Thursday 6 May"),
        ("every second monday tea", "could be"),
        ("tomorrow 3:30 tea", "`03:30` or `3:30pm`"),
        ("every friday at 24:00 tea", "on the next day"),
        ("in 5m", "say what"),
    ] {
        match parse_reminder(typed, NOW, Zone::UTC) {
            Err(PhraseError::Refused(why)) => assert!(why.contains(cause), "{typed}: {why}"),
            other => panic!("{typed}: {other:?}"),
        }
    }
    for text in ["25:00", "13pm", "9", "at", "", "in 0m", "in 99999999 years"] {
        let error = parse_moment(text, NOW, berlin()).unwrap_err().to_string();
        assert!(error.contains("in 20m"), "{text}: {error}");
    }
}

#[test]
fn an_interval_may_leave_out_its_every() {
    for (text, described) in [
        ("150ms", "every 150 milliseconds"),
        ("1h30m", "every 1 hour 30 minutes"),
        ("hourly", "every hour"),
        ("day 3:00", "every day at 03:00"),
        ("weekday 9:00", "every weekday at 09:00"),
        ("weekday midnight", "every weekday at 00:00"),
        ("mon, thu 18:00", "every Monday and Thursday at 18:00"),
        ("every weekend", "every Saturday and Sunday at 09:00"),
        ("month on the 1st", "every month on the 1st at 09:00"),
    ] {
        let when = parse_every(text, NOW, berlin()).unwrap();
        assert_eq!(when.schedule.describe(NOW, berlin()), described);
    }
}

fn month_days() -> impl Strategy<Value = MonthDay> {
    prop_oneof![
        (1..=31u32).prop_map(MonthDay::Number),
        (1..=4u32, select(&WEEK)).prop_map(|(place, day)| MonthDay::Nth(place, day)),
        select(&WEEK).prop_map(MonthDay::LastOf),
        select(&[MonthDay::Last, MonthDay::FirstWorkday, MonthDay::LastWorkday]),
    ]
}

fn calendars() -> impl Strategy<Value = Calendar> {
    let days = prop_oneof![
        Just(Days::Daily),
        subsequence(&WEEK, 1..=7).prop_map(Days::Weekly),
        prop::collection::vec(month_days(), 1..4).prop_map(Days::Monthly),
        (1..=12u32, month_days()).prop_map(|(month, day)| Days::Yearly { month, day }),
    ];
    let minutes = prop_oneof![
        prop::collection::btree_set(0..1440i64, 1..4).prop_map(Vec::from_iter),
        (0..600i64, 1..90i64, 5..9i64)
            .prop_map(|(first, gap, count)| (0..count).map(|step| first + step * gap).collect()),
    ];
    let zones = select(&[None, Some("UTC"), Some("America/New_York"), Some("Etc/GMT-3")]);
    (1..15u32, days, minutes, 0..800i64, zones).prop_map(
        |(interval, days, minutes, start, zone)| {
            let times = minutes.iter().map(|it| NaiveTime::MIN + TimeDelta::minutes(*it)).collect();
            let day = NaiveDate::from_ymd_opt(2026, 1, 1).unwrap() + TimeDelta::days(start);
            let zone = zone.map(|name| name.parse().unwrap());
            Calendar { interval, days, times, from: day.and_time(NaiveTime::MIN), zone }
        },
    )
}

fn schedules() -> impl Strategy<Value = Schedule> {
    let later = || (1..600_000i64).prop_map(|minutes| NOW + minutes * MINUTE);
    prop_oneof![
        1 => later().prop_map(Schedule::Once),
        1 => (1..40 * DAY).prop_map(|length| Schedule::Every { length, from: NOW }),
        1 => (1..3000i64, later())
            .prop_map(|(minutes, from)| Schedule::Every { length: minutes * MINUTE, from }),
        1 => (0..60u32, 0..24u32, select(&["* * *", "* * 1-5", "* * 0,3", "1,15 * *"]))
            .prop_map(|(minute, hour, days)| Schedule::Cron(format!("{minute} {hour} {days}"))),
        6 => calendars().prop_map(Schedule::Calendar),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_description_reads_back_as_the_same_runs(schedule in schedules()) {
        let described = schedule.describe(NOW, berlin());
        let read = parse_when(&described, NOW, berlin()).map_err(|why| format!("{described}: {why}"));
        prop_assert_eq!(read.map(|it| runs(&it.schedule, 6)), Ok(runs(&schedule, 6)), "{}", described);
    }

    #[test]
    fn any_words_give_a_future_time_or_an_error(words in prop::collection::vec(select(WORDS), 1..8)) {
        if let Ok((when, _)) = parse_reminder(&format!("{} tea", words.join(" ")), NOW, berlin()) {
            prop_assert!(when.schedule.next_after(NOW, berlin()).is_some());
        }
    }
}

const WORDS: &[&str] = &[
    "every",
    "other",
    "in",
    "at",
    "on",
    "the",
    "of",
    "from",
    "until",
    "for",
    "and",
    "0",
    "1",
    "31st",
    "999999999",
    "1.5",
    "23:59",
    "pm",
    "day",
    "weeks",
    "month",
    "years",
    "last",
    "monday",
    "feb",
    "tomorrow",
    "night",
    "utc+14",
    "é",
    "29.2.",
    "twice a day",
    "next",
    "0000-01-01",
    "9999-12-31",
];
