//! What a phrase can say. It is a series of parts in any order, each of which says one thing.

use chrono::{NaiveTime, Weekday};

use super::values::{Clock, Day, DayPart, Form, Length, NamedZone, Period, Step, Weekdays};
use crate::time::Millis;

pub enum Part {
    FromNow(Length),
    /// Days that are added to the day that is named.
    Shift(Length),
    Day(Day),
    Weekdays(Weekdays),
    Period(Period),
    Clocks(Vec<Clock>),
    DayPart(DayPart),
    Zone(NamedZone),
    /// It repeats, and the other parts show how often.
    Habit,
    Step(Step),
    /// An exact time between runs.
    Pace(Millis),
    TimesADay(u32),
    /// The first and the last time of each day.
    Stretch(NaiveTime, NaiveTime),
    Except(Vec<Weekday>),
    Lasting(Length),
    /// The parts that follow are those of the start, or of the end.
    Start,
    End,
    /// Opens the end, but only after a start with a date.
    To,
}

/// The parts that name a moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moment {
    pub from_now: Option<Length>,
    pub shift: Option<Length>,
    pub day: Option<Day>,
    pub weekdays: Option<Weekdays>,
    pub period: Option<Period>,
    pub clocks: Option<Vec<Clock>>,
    pub day_part: Option<DayPart>,
}

/// One reading of a text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phrase {
    pub main: Moment,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    pub zone: Option<NamedZone>,
    pub is_habit: bool,
    pub step: Option<Step>,
    pub pace: Option<Millis>,
    pub times_a_day: Option<u32>,
    pub stretch: Option<(NaiveTime, NaiveTime)>,
    pub except: Option<Vec<Weekday>>,
    pub lasting: Option<Length>,
    open: Open,
}

/// The moment that further parts go to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Open {
    #[default]
    Main,
    Start,
    End,
}

fn fill<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

impl Phrase {
    /// `None` if it says what has been said already.
    pub fn add(&mut self, part: Part) -> Option<()> {
        if matches!(part, Part::Habit | Part::Step(_) | Part::Pace(_)) {
            self.open = Open::Main;
        }
        let moment = match self.open {
            Open::Main => &mut self.main,
            Open::Start => self.start.as_mut()?,
            Open::End => self.end.as_mut()?,
        };
        match part {
            Part::FromNow(it) => fill(&mut moment.from_now, it),
            Part::Shift(it) => fill(&mut moment.shift, it),
            Part::Day(it) => fill(&mut moment.day, it),
            Part::Weekdays(it) => fill(&mut moment.weekdays, it),
            Part::Period(it) => fill(&mut moment.period, it),
            Part::Clocks(it) => fill(&mut moment.clocks, it),
            Part::DayPart(it) => fill(&mut moment.day_part, it),
            Part::Zone(it) => fill(&mut self.zone, it),
            Part::Step(it) => fill(&mut self.step, it),
            Part::Pace(it) => fill(&mut self.pace, it),
            Part::TimesADay(it) => fill(&mut self.times_a_day, it),
            Part::Stretch(first, last) => fill(&mut self.stretch, (first, last)),
            Part::Except(it) => fill(&mut self.except, it),
            Part::Lasting(it) => fill(&mut self.lasting, it),
            Part::Habit => {
                self.is_habit = true;
                Some(())
            }
            Part::Start => {
                self.open = Open::Start;
                fill(&mut self.start, Moment::default())
            }
            Part::To if self.open != Open::Start || moment.day.is_none() => None,
            Part::End | Part::To => {
                self.open = Open::End;
                fill(&mut self.end, Moment::default())
            }
        }
    }

    pub fn repeats(&self) -> bool {
        self.is_habit || self.step.is_some() || self.pace.is_some()
    }

    /// Whether each bare number in it is an hour that fits a part of the day.
    pub fn is_sound(&self) -> bool {
        [&self.main].into_iter().chain(&self.start).chain(&self.end).all(|moment| {
            let mut bare = moment.clocks.iter().flatten().filter(|it| it.form == Form::Bare);
            bare.all(|clock| moment.day_part.and_then(|part| part.place(*clock)).is_some())
        })
    }
}

/// Why a phrase gives no time.
#[derive(Debug, thiserror::Error)]
pub enum PhraseError {
    /// Its words are not known, or do not fit together.
    #[error("{0}")]
    Unread(String),
    /// It was read, and names a time that is past, does not exist or is one of two.
    #[error("{0}")]
    Refused(String),
}
