//! The check that is made when a watch is added or changed, before it is stored.

use anyhow::{Context, Result, anyhow};

use super::{
    Watch,
    baseline::Baseline,
    browsing::Browsing,
    checkpoint::Checkpoint,
    conditions::{Check, Seen},
    history,
    probe::probe,
    reading::{Hints, Reading},
    rule::Rule,
    sources::CacheValidators,
    state::State,
    step::Step,
    timing,
};
use crate::{
    app::App,
    capacity,
    capacity::{Class, Workload},
    config::Config,
    domain::{Job, Origin},
    errors::{AtKey, ensure},
    store::Tx,
    text::number::{self, Unit},
    time::Millis,
};

#[derive(Clone, Debug)]
pub struct FirstCheck {
    checkpoint: Checkpoint,
    /// As it is stored.
    baseline: String,
    /// When it was made, and what it found. A push watch has none.
    run: Option<(Millis, State)>,
    pub report: FirstReport,
    /// The next check is not to wait for its time.
    pub is_due_again: bool,
}

#[derive(Clone, Debug)]
pub enum FirstReport {
    /// A push watch has nothing to fetch. This is where to call it.
    Address(String),
    /// The check is left to the scheduler.
    Deferred,
    Seen {
        shown: String,
        /// If the rule compares one.
        number: Option<FirstNumber>,
        holds_already: bool,
        hints: String,
    },
}

#[derive(Clone, Debug)]
pub struct FirstNumber {
    pub value: f64,
    pub unit: Unit,
    /// Where it was found, if it is from a page.
    pub origin: Option<String>,
}

impl FirstNumber {
    /// Refuses a limit, as it was typed, that is not of this number's kind. `shown` is the text that
    /// the number was read from.
    pub fn check_limit(&self, limit: &str, shown: &str) -> Result<()> {
        // A program's bare number may be a percentage, while a page would show the sign.
        let may_be_in_per_cent =
            self.unit == Unit::Percent || (self.unit == Unit::Plain && self.origin.is_none());
        ensure!(
            may_be_in_per_cent || !limit.contains('%'),
            "`{limit}` is a percentage, and what is watched is not: {shown}; give the amount itself"
        );
        let priced_in = number::currencies(shown);
        ensure!(
            self.unit != Unit::Money
                || priced_in.is_empty()
                || number::currencies(limit).iter().all(|it| priced_in.contains(it)),
            "`{limit}` is in another currency than the price, {shown}; give the amount in that one"
        );
        let may_be_grouped = limit.split_once('.').is_some_and(|(_, last)| last.len() == 3);
        let is_small = number::parse_number(limit).is_some_and(|it| it.value * 100.0 < self.value);
        ensure!(
            !(self.unit == Unit::Money && may_be_grouped && is_small && !limit.starts_with('0')),
            "`{limit}` has a decimal point, and the price is {shown}; for thousands write {}",
            limit.replace('.', "")
        );
        Ok(())
    }
}

/// A first check that failed, with the page as it then looked.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Pictured {
    why: String,
    pub screenshot: Vec<u8>,
}

/// Whether those who get the watch's notices also read the report of its first check.
#[derive(PartialEq)]
pub enum Reporting {
    Here,
    Elsewhere,
    /// It was asked for from outside any chat.
    Nowhere,
}

/// Fails if the watch could not work as it stands.
pub async fn first_check(
    app: &App,
    origin: &Origin,
    watch: &Watch,
    reporting: Reporting,
) -> Result<FirstCheck> {
    if watch.is_pushed() {
        return FirstCheck::deferred(&app.config(), watch);
    }
    let request = watch.request(app, origin, Workload::new(Class::Person, origin.chat.id));
    let probed = probe(&watch.source, request, Hints::Wanted).await?;
    let begin = || State::begin(watch, &probed.check);
    let (state, baseline) =
        capacity::off_thread_if_large(probed.check.size(), begin).map_err(|why| {
            let why = format!("the first check failed, so nothing was stored: {why}");
            match probed.screenshot.clone() {
                Some(screenshot) => Pictured { why, screenshot }.into(),
                None => anyhow!(why),
            }
        })?;
    ensure!(
        watch.options.repeat.is_none() || !baseline.is_feed(),
        "it is a feed, whose items are each told once, so `repeat` has no effect; leave it out"
    );
    let holds_already = state.since.is_some();
    let origin = match &probed.check.seen {
        Seen::Content(Reading::Number(figure)) => Some(figure.origin.clone()),
        _ => None,
    };
    if let (Rule::Drops(Step::Amount(step)), Some(Unit::Money)) = (&watch.rule, state.unit) {
        ensure!(
            Some(*step) <= state.value,
            "a price of {} cannot drop by {step}; for a limit, write when below {step}",
            state.shown
        );
    }
    let run = Some((probed.check.at, state.clone()));
    let report = FirstReport::Seen {
        shown: state.shown.clone(),
        number: state.value.zip(state.unit).map(|(value, unit)| FirstNumber {
            value,
            unit,
            origin,
        }),
        holds_already,
        hints: probed
            .check
            .said
            .iter()
            .map(|said| format!("\nIt would say: {said}"))
            .collect::<String>()
            + &probed.hints,
    };
    let mut checkpoint = Checkpoint {
        state,
        browsing: Browsing::after(&probed),
        validators: probed.validators,
        was_slow: probed.is_slow,
        checked_at: probed.check.at,
        read_at: probed.check.failure().is_none().then_some(probed.check.at),
        likeness: probed.likeness.clone().filter(|_| watch.options.select.is_some()),
        ..Checkpoint::default()
    };
    let needs_action = watch.options.fix.is_some() || watch.options.then.is_some();
    let is_due_again = holds_already && reporting == Reporting::Nowhere;
    if is_due_again {
        checkpoint.state.leave_untold(watch);
        checkpoint.validators = CacheValidators::default();
    } else if holds_already && (needs_action || reporting == Reporting::Elsewhere) {
        // A fix or a `then` has to run, or another chat has to be told. So the condition is stored
        // as not holding, and the next check finds it as news.
        checkpoint.state.since = None;
        // Until then, a site that is down must not pass for one that is up.
        if watch.rule.is_about_outages() {
            checkpoint.state.failures = 1;
            checkpoint.state.failing_since = probed.check.at;
        }
        checkpoint.validators = CacheValidators::default();
    }
    let baseline = capacity::off_thread_if_large(probed.check.size(), || baseline.to_json())?;
    Ok(FirstCheck { checkpoint, baseline, run, report, is_due_again })
}

impl FirstCheck {
    /// Fetches nothing, so it works while the source is down.
    pub fn deferred(config: &Config, watch: &Watch) -> Result<Self> {
        let (report, state) = if watch.is_pushed() {
            let needs = "a push watch needs the HTTP server; the owner can set http.listen";
            let address = watch.push_address(config).context(needs).at_key("url")?;
            (FirstReport::Address(address), State::default())
        } else {
            (FirstReport::Deferred, State::unchecked())
        };
        Ok(Self {
            checkpoint: Checkpoint { state, ..Checkpoint::default() },
            baseline: Baseline::None.to_json()?,
            run: None,
            report,
            is_due_again: !watch.is_pushed(),
        })
    }

    /// For an edit that no chat sees: an outage stays open, so that the next check tells its end.
    pub fn leave_the_end_to_a_check(&mut self) {
        self.is_due_again = true;
        self.checkpoint.validators = CacheValidators::default();
    }

    pub fn uses_the_browser(&self, watch: &Watch) -> bool {
        self.checkpoint.browsing.is_on(watch)
    }

    /// `earlier` is the watch that it replaces.
    pub async fn save(
        &self,
        tx: &mut Tx,
        job: &Job,
        watch: &Watch,
        earlier: Option<&Watch>,
    ) -> Result<()> {
        let mut checkpoint = self.checkpoint.clone();
        let reads_the_same =
            |it: &Watch| it.source == watch.source && it.options.reads_like(&watch.options);
        if let Some((earlier, known)) = earlier.zip(Checkpoint::load_if_whole(tx, job.id).await?) {
            checkpoint.ledger = known.ledger;
            // An outage that goes on is the same one, with its acknowledgement.
            if (earlier.source == watch.source || self.is_due_again) && earlier.rule == watch.rule {
                checkpoint.state.since = if self.is_due_again {
                    known.state.since
                } else {
                    checkpoint.state.since.map(|now| known.state.since.unwrap_or(now))
                };
            }
            if reads_the_same(earlier) {
                checkpoint.state.figures.continue_from(&known.state.figures, &watch.rule);
            }
            if earlier.rule.input().is_content() != watch.rule.input().is_content() {
                tx.forget_values(job.id).await?;
            }
        }
        tx.set_hook(job.id, watch.source.traits().hook).await?;
        tx.set_baseline(job.id, &self.baseline).await?;
        if let Some((at, state)) = &self.run {
            history::record_first(tx, job, watch, state, *at).await?;
            let check = Check { at: *at, ..Check::untimed(Seen::Same) };
            checkpoint.ledger.enter(tx, job, watch, &checkpoint.state, &check).await?;
        }
        checkpoint.save(tx, job, timing::recheck_class(job, watch, &checkpoint)).await
    }
}
