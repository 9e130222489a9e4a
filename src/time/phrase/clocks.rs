//! Times of day: `18:30`, `8 p.m.`, `quarter to nine`, `in the evening`.

use chrono::{NaiveTime, TimeDelta, Timelike};

use super::{
    cursor::Cursor,
    numbers::{in_words, number},
    parts::Part,
    values::{Clock, Day, DayPart, Form},
};

pub fn day_part(cursor: &mut Cursor) -> Option<DayPart> {
    cursor.pick(&[
        ("morning", DayPart::Morning),
        ("afternoon", DayPart::Afternoon),
        ("evening", DayPart::Evening),
        ("night", DayPart::Night),
    ])
}

/// One or more times, as in `at 8:00 and 20:00`.
pub fn times(cursor: &mut Cursor) -> Option<Vec<Part>> {
    const OPENINGS: &str = "at|@|around|at around|at about|at approximately|at exactly";
    let is_announced = cursor.sees(OPENINGS);
    // The `t` is that of an ISO time.
    cursor.take("about|by|after|t");
    let mut clocks = cursor.list(|cursor| {
        cursor.take(OPENINGS);
        clock(cursor)
    })?;
    if is_announced {
        let bare = clocks.iter_mut().filter(|clock| clock.form == Form::Bare);
        bare.for_each(|clock| clock.form = Form::Spoken);
    }
    cursor.take("sharp|ish|- ish");
    Some(vec![Part::Clocks(clocks)])
}

pub fn part_of_the_day(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let today = Part::Day(Day::Ahead(0));
    if cursor.take("tonight|tonite") {
        return Some(vec![today, Part::DayPart(DayPart::Night)]);
    }
    if cursor.take("this") {
        return Some(vec![today, Part::DayPart(day_part(cursor)?)]);
    }
    // In `7:00 morning pages`, the word belongs to the text.
    let follows_a_time = cursor.follows("am|pm|00|15|30|45");
    (cursor.take("in the|at|at the") || !follows_a_time).then_some(())?;
    Some(vec![Part::DayPart(day_part(cursor)?)])
}

/// `early morning`, `late in the afternoon`.
pub fn early_or_late(cursor: &mut Cursor) -> Option<Vec<Part>> {
    cursor.take("in the|at");
    let hours = cursor.pick(&[("early", -2), ("late", 2)])?;
    cursor.take("in the|at");
    let time = day_part(cursor)?.usual() + TimeDelta::hours(hours);
    Some(vec![Part::Clocks(vec![Clock { time, form: Form::Certain }])])
}

/// The end of `every hour on the hour` and `hourly at :15`.
pub fn past_each_hour(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let named =
        [("on the hour", 0), ("at quarter past", 15), ("at half past|on the half hour", 30)];
    let minute = cursor.pick(&named).or_else(|| {
        let has_colon = cursor.pick(&[("at", false), ("at :", true)])?;
        number(cursor).filter(|_| has_colon || cursor.take("past|minutes past"))
    })?;
    cursor.take("the hour");
    let at = |hour| NaiveTime::from_hms_opt(hour, minute, 0);
    Some(vec![Part::Stretch(at(0)?, at(23)?)])
}

/// `from 9 to 17:30`, `between 9am and 5pm`.
pub fn stretch(cursor: &mut Cursor) -> Option<Vec<Part>> {
    let link = cursor.pick(&[("from", "to|until|till|-"), ("between", "and")]);
    let first = clock(cursor)?;
    cursor.need(link.unwrap_or("-|to"))?;
    let last = clock(cursor)?;
    let is_clear = link.is_some() || last.form != Form::Bare;
    is_clear.then(|| vec![Part::Stretch(first.likeliest(), last.likeliest())])
}

pub fn clock(cursor: &mut Cursor) -> Option<Clock> {
    let named = cursor.pick(&[
        ("noon|midday|12 noon|twelve noon|lunchtime|lunch time", 12),
        ("midnight|12 midnight", 0),
        ("end of day|end of the day|the end of the day|eod", 17),
    ]);
    if let Some(hour) = named {
        return Some(Clock { time: NaiveTime::from_hms_opt(hour, 0, 0)?, form: Form::Certain });
    }
    if cursor.take("24 : 00") {
        return Some(Clock { time: NaiveTime::MIN, form: Form::EndOfDay });
    }
    cursor.attempt(relative_to_the_hour).or_else(|| {
        cursor.attempt(|cursor| {
            let clock = cursor.attempt(in_digits).or_else(|| spoken(cursor))?;
            with_ending(cursor, clock)
        })
    })
}

/// `half past eight`, `ten to six`.
fn relative_to_the_hour(cursor: &mut Cursor) -> Option<Clock> {
    let in_digits = { *cursor }.digits(1..=2).is_some();
    let minutes = cursor.pick(&[("half", 30), ("quarter|a quarter", 15)]);
    let minutes = minutes.or_else(|| number(cursor)).filter(|minutes| *minutes <= 30)?;
    let has_unit = cursor.take("minutes|mins|min");
    let sign = cursor.pick(&[("past", 1), ("to", -1)])?;
    // `5 to 6` is more likely a stretch.
    (sign > 0 || has_unit || !in_digits).then_some(())?;
    let hour = clock(cursor).filter(|hour| hour.time.minute() == 0)?;
    let time = hour.time + TimeDelta::minutes(sign * i64::from(minutes));
    // A quarter to one is at 12:45.
    let is_uncertain = !hour.form.is_certain();
    let time = if is_uncertain && time.hour() == 0 { time + TimeDelta::hours(12) } else { time };
    Some(Clock { time, form: if is_uncertain { Form::Spoken } else { Form::Certain } })
}

fn in_digits(cursor: &mut Cursor) -> Option<Clock> {
    let is_first = cursor.is_at_start();
    let has_zero = { *cursor }.token()?.starts_with('0');
    let is_announced = cursor.follows("at|@");
    if let Some(both) = cursor.digits(3..=4) {
        // `730pm` and `at 1430`, but not a year.
        let time = NaiveTime::from_hms_opt(both / 100, both % 100, 0)?;
        let is_certain = (is_announced && cursor.take("hours|hrs")) || has_zero || both >= 1300;
        let form = if is_certain { Form::Certain } else { Form::Spoken };
        return (is_announced || cursor.sees("am|pm")).then_some(Clock { time, form });
    }
    let hour = cursor.digits(1..=2)?;
    let after = |mark: &'static str| {
        move |cursor: &mut Cursor| cursor.need_joined(mark).and_then(|()| cursor.digits(2..=2))
    };
    let mut second = 0;
    let (minute, form) = if let Some(minute) = cursor.attempt(after(":")) {
        second = cursor.attempt(after(":")).unwrap_or(0);
        // An ISO time's fraction of a second.
        cursor.attempt(|cursor| cursor.need_joined(".").and_then(|()| cursor.digits(3..=9)));
        (minute, Form::Digital)
    } else if let Some(minute) = cursor.attempt(after(".")) {
        // `24.12.` is a date.
        cursor.need_joined(".").is_none().then_some((minute, Form::Spoken))?
    } else if !is_first && cursor.need_joined("h").is_some() {
        let minute = if cursor.is_joined() { cursor.digits(2..=2) } else { None };
        (minute.unwrap_or(0), Form::Certain)
    } else if let Some(minute) =
        cursor.attempt(|cursor| cursor.digits(2..=2).filter(|_| cursor.sees("am|pm")))
    {
        (minute, Form::Spoken)
    } else {
        (0, Form::Bare)
    };
    let is_certain = form != Form::Bare && (has_zero || hour > 12);
    let time = NaiveTime::from_hms_opt(hour, minute, second)?;
    Some(Clock { time, form: if is_certain { Form::Certain } else { form } })
}

/// `seven`, `seven thirty`, `seven oh five`.
fn spoken(cursor: &mut Cursor) -> Option<Clock> {
    let hour = in_words(cursor).filter(|hour| *hour <= 12)?;
    let minute = cursor.attempt(|cursor| {
        cursor.take("-");
        let has_zero = cursor.take("oh|o");
        in_words(cursor).filter(|minute| has_zero == (*minute < 10))
    });
    let time = NaiveTime::from_hms_opt(hour, minute.unwrap_or(0), 0)?;
    Some(Clock { time, form: if minute.is_some() { Form::Spoken } else { Form::Bare } })
}

fn with_ending(cursor: &mut Cursor, mut clock: Clock) -> Option<Clock> {
    if cursor.take("o'clock|oclock|o clock|o' clock") && clock.form == Form::Bare {
        clock.form = Form::Spoken;
    }
    let half = cursor
        .pick(&[("am|a . m|a . m .", 0), ("pm|p|p . m|p . m .", 12)])
        .or_else(|| cursor.need_joined("a").map(|()| 0));
    let Some(half) = half else { return Some(clock) };
    let hour = match clock.time.hour() {
        hour @ 1..=12 => hour % 12 + half,
        // `14:30 pm` says the same thing twice, and `14pm` is a slip.
        hour if hour / 12 * 12 == half && clock.form != Form::Bare => hour,
        _ => return None,
    };
    Some(Clock { time: clock.time.with_hour(hour)?, form: Form::Certain })
}
