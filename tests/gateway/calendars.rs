//! `web_fetch` on a calendar.

use chrono::{DateTime, Utc};

use crate::support::{site::Page, *};

/// It is noon on Friday, 1 March 2030, in a chat in Berlin. The clocks go forward on the 10th in
/// New York and on the 31st here.
async fn world() -> World {
    let mut w = World::new().await;
    w.skip("2030-03-01T11:00:00Z".parse::<DateTime<Utc>>().unwrap() - Utc::now());
    w.start().await;
    has(&w.ask(OWNER, "/timezone Europe/Berlin").await, &["Europe/Berlin"]);
    w
}

/// Each event's lines are parted by `|`.
fn calendar(head: &str, events: &[&str]) -> String {
    let events: String = events.iter().map(|it| format!("BEGIN:VEVENT|{it}|END:VEVENT|")).collect();
    format!("BEGIN:VCALENDAR|VERSION:2.0|{head}|{events}END:VCALENDAR|").replace('|', "\r\n")
}

async fn fetch(w: &World, kind: &str, body: impl AsRef<[u8]>) -> String {
    w.tool("web_fetch", json!({ "url": w.site.put("/c", Page::of(kind, body)) })).await
}

fn entries(shown: &str) -> Vec<&str> {
    shown.lines().filter(|line| line.get(3..7) == Some(" 203")).collect()
}

#[tokio::test]
async fn coming_events_are_in_order_and_in_the_chats_time_zone() {
    let w = world().await;
    let file = calendar(
        "X-WR-CALNAME:Club|BEGIN:VTODO|SUMMARY:Sweep|END:VTODO",
        &[
            "SUMMARY:Camp|DTSTART;VALUE=DATE:20300405|DTEND;VALUE=DATE:20300408",
            "SUMMARY:Over|DTSTART:20300301T090000Z|DTEND:20300301T100000Z",
            "SUMMARY:Under way|DTSTART:20300228T200000Z|DURATION:P1DT2H",
            "SUMMARY:Today|DTSTART;VALUE=DATE:20300301",
            "SUMMARY:Floating|DTSTART:20300302T080000|STATUS:TENTATIVE",
            "SUMMARY;LANGUAGE=de:K~se\\, Brot\\; W| ein|DTSTART;TZID=Asia/Tokyo:20300303T180000|\
         LOCATION;ALTREP=\"https://a.example/;x\":Hall\\n2|BEGIN:VALARM|DESCRIPTION:Ring|END:VALARM",
            "SUMMARY:Called off|DTSTART:20300304T090000Z|STATUS:CANCELLED",
            "SUMMARY:Jubilee|DTSTART;VALUE=DATE:20350101",
        ],
    );
    // A fold in the middle of "ä".
    let (before, after) = file.split_once('~').unwrap();
    let file = [before.as_bytes(), b"\xc3\r\n\t\xa4", after.as_bytes()].concat();
    for kind in ["text/calendar", "text/plain; charset=utf-8", "application/octet-stream"] {
        let shown = fetch(&w, kind, &file).await;
        assert_eq!(
            entries(&shown),
            [
                "Thu 2030-02-28 21:00 to Fri 2030-03-01 23:00: Under way",
                "Fri 2030-03-01, all day: Today",
                "Sat 2030-03-02 08:00: Floating (tentative)",
                "Sun 2030-03-03 10:00: Käse, Brot; Wein",
                "Fri 2030-04-05 to Sun 2030-04-07, all day: Camp",
            ]
        );
        has(
            &shown,
            &[
                "# Club",
                "5 events from Fri 2030-03-01 12:0",
                "to Sun 2031-03-02",
                "Europe/Berlin",
                "Where: Hall 2",
                "1 cancelled event",
                "1 to-do",
                "1 event beginning later, from Mon 2035-01-01",
            ],
        );
        lacks(&shown, &["Ring", "Not understood"]);
    }
}

#[tokio::test]
async fn a_series_keeps_its_own_wall_time_and_its_exceptions() {
    let w = world().await;
    let file = calendar(
        "",
        &[
            "UID:a|SUMMARY:Moved|RECURRENCE-ID:20300318T130000Z|DTSTART:20300319T070000Z",
            "UID:a|SUMMARY:Call|DTSTART;TZID=America/New_York:20190107T090000|DTEND;TZID=America/New_York:20190107T093000|\
         RRULE:FREQ=WEEKLY;UNTIL=20300415T130000Z|EXDATE;TZID=America/New_York:20300225T090000,20300325T090000|\
         EXDATE;VALUE=DATE:20300401|RDATE;VALUE=PERIOD:20300320T100000Z/PT2H",
            "UID:a|STATUS:CANCELLED|RECURRENCE-ID;TZID=America/New_York:20300408T090000",
            "SUMMARY:Payday|DTSTART;VALUE=DATE:20300131|RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=3",
            "SUMMARY:Long months|DTSTART;VALUE=DATE:20300131|RRULE:FREQ=MONTHLY;UNTIL=20300531",
            "SUMMARY:Birthday|DTSTART;VALUE=DATE:16040601|RRULE:FREQ=YEARLY",
        ],
    );
    assert_eq!(
        entries(&fetch(&w, "text/calendar", file).await),
        [
            "Mon 2030-03-04 15:00 to 15:30: Call",
            "Mon 2030-03-11 14:00 to 14:30: Call",
            "Tue 2030-03-19 08:00: Moved",
            "Wed 2030-03-20 11:00 to 13:00: Call",
            "Fri 2030-03-29, all day: Payday",
            "Sun 2030-03-31, all day: Long months",
            "Mon 2030-04-15 15:00 to 15:30: Call",
            "Fri 2030-05-31, all day: Long months",
            "Sat 2030-06-01, all day: Birthday",
        ]
    );
}

#[tokio::test]
async fn outlooks_zones_and_whole_days_are_understood() {
    let w = world().await;
    let zone = "BEGIN:VTIMEZONE|TZID:(UTC-05:00) Ours\\, really|\
        BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|\
        BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:-0500|TZOFFSETTO:-0400|RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE";
    let file = calendar(
        zone,
        &[
            "SUMMARY:Own zone|DTSTART;TZID=\"(UTC-05:00) Ours, really\":20300309T090000|RRULE:FREQ=DAILY;COUNT=2",
            "SUMMARY:London|DTSTART;TZID=GMT Standard Time:20300701T090000",
            "UID:b|SUMMARY:Bins|DTSTART;VALUE=DATE:20300801|RRULE:FREQ=WEEKLY;UNTIL=20300814T150000Z",
            "UID:b|SUMMARY:Late bins|RECURRENCE-ID;TZID=Tokyo Standard Time:20300808T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE|\
         DTSTART;TZID=Tokyo Standard Time:20300809T000000|DTEND;TZID=Tokyo Standard Time:20300810T000000",
        ],
    );
    assert_eq!(
        entries(&fetch(&w, "text/calendar", file).await),
        [
            "Sat 2030-03-09 15:00: Own zone",
            "Sun 2030-03-10 14:00: Own zone",
            "Mon 2030-07-01 10:00: London",
            "Thu 2030-08-01, all day: Bins",
            "Fri 2030-08-09, all day: Late bins",
            "Thu 2030-08-15, all day: Bins",
        ]
    );
}

#[tokio::test]
async fn what_is_not_understood_is_named_and_spoils_nothing_else() {
    let w = world().await;
    let file = calendar(
        "",
        &[
            "SUMMARY:Mars|DTSTART;TZID=Olympus Mons:20300305T090000",
            "SUMMARY:Lunar|DTSTART:20300305T090000Z|RRULE:RSCALE=CHINESE;FREQ=YEARLY",
            "SUMMARY:Stuck|DTSTART:20300305T090000Z|RRULE:FREQ=DAILY;INTERVAL=0",
            "SUMMARY:Typo|DTSTART:20300231",
            "SUMMARY:Backwards|DTSTART:20300305|DTEND:20300301",
            "SUMMARY:Fine|DTSTART:20300306|a line that lost its fold",
            "SUMMARY:Onward|DTSTART:20300307|RECURRENCE-ID;RANGE=THISANDFUTURE:20300306",
            "SUMMARY:Cut|DTSTART:20300308",
        ],
    );
    let shown = fetch(&w, "text/calendar", file.rsplit_once("END:VEVENT").unwrap().0).await;
    assert_eq!(
        entries(&shown),
        ["Wed 2030-03-06, all day: Fine", "Thu 2030-03-07, all day: Onward"]
    );
    has(
        &shown,
        &[
            "\"Mars\" (20300305T090000) is left out: its time zone `Olympus Mons` is unknown",
            "RSCALE is unknown",
            "INTERVAL is not a positive number",
            "`20300231` is not a date",
            "ends before it begins",
            "a line that lost its fold",
            "repeats after it",
            "The file breaks off",
            "\"Cut\"",
        ],
    );
}

#[tokio::test]
async fn a_full_calendar_says_its_cap_and_pages_and_webcal_means_https() {
    let w = world().await;
    let file =
        calendar("", &["SUMMARY:Bell|DTSTART:20300302T080000|RRULE:FREQ=DAILY;BYHOUR=8,12,16,20"]);
    let url = w.site.put("/c", Page::of("text/calendar", file));
    let webcal = url.replace("http", "webcal");
    let [first, last, secure] = w
        .tools(
            "web_fetch",
            [
                json!({ "url": url }),
                json!({ "url": url, "offset": 14_000 }),
                json!({ "url": webcal }),
            ],
        )
        .await;
    has(
        &first,
        &[
            "Only the first 1000 are listed; the rest are from Thu 2030-11-07 08:00 on",
            "offset 14000",
        ],
    );
    assert_eq!(entries(&last).pop(), Some("Wed 2030-11-06 20:00: Bell"));
    has(&secure, &[&url.replace("http", "https"), "does not answer in HTTPS"]);
}
