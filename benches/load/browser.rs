//! What a check in the browser costs. It needs Chromium.

use std::{
    cell::Cell,
    fs,
    time::{Duration, Instant},
};

use tokio::time::sleep;

use crate::{
    gauges::{Gauges, median},
    support::{site::Page, *},
};

/// After ten changes in a row, a watch goes quiet.
const CHECKS: u32 = 7;

pub async fn checks() {
    let w = World::started().await;
    let page = "<div id=app></div><script>fetch('/api').then(it => it.json()).then(price => {
        app.innerHTML = `<p class=price>£${price}</p>` + '<p>Fifty bytes of the kind that pages are full of.</p>'.repeat(930)
    })</script>";
    let url = w.site.html("/shop", page);
    let set_price =
        |price: u32| w.site.put("/api", Page::of("application/json", price.to_string()));
    set_price(100);
    let began = Instant::now();
    has(&w.ask(OWNER, &format!("/watch {url} select .price")).await, &["with the browser"]);
    let first = began.elapsed().as_secs_f64();

    let mut times = Vec::new();
    let mut check = async |price| {
        set_price(price);
        let began = Instant::now();
        w.telegram.say(OWNER, "/jobs run 1");
        w.telegram.shows(OWNER, &format!("£{price}")).await;
        times.push(began.elapsed().as_secs_f64());
        sleep(Duration::from_secs(2)).await;
    };
    let gateway = w.pid().as_raw_nonzero().get();
    let before = busy(gateway);
    for price in 101..=100 + CHECKS {
        check(price).await;
    }
    let each = (busy(gateway) - before) / f64::from(CHECKS);
    let time = median(times);

    // Looking takes time of its own, so memory has a check to itself.
    let at_rest = memory(gateway);
    let peak = Cell::new(at_rest);
    set_price(7);
    w.telegram.say(OWNER, "/jobs run 1");
    eventually("the last notice", || {
        peak.set(peak.get().max(memory(gateway)));
        w.telegram.count(OWNER, "£7") > 0
    })
    .await;
    let peak = peak.get();
    sleep(Duration::from_secs(65)).await;
    println!(
        "browser: first check {first:.1} s, later {time:.1} s and {each:.2} s of CPU, peak {peak:.0} MiB, \
         {at_rest:.0} MiB between checks, then {} process with {:.1} MiB",
        family(gateway).len(),
        Gauges::of(&w).resident
    );
}

/// The fields of a process's `stat` after its name. It may have ended.
fn stat(process: i32) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(line.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}

/// A process and all below it.
fn family(root: i32) -> Vec<i32> {
    let all = fs::read_dir("/proc").unwrap().flatten();
    let all = all.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let children = all.filter(|it| stat(*it).is_some_and(|stat| stat[1] == root.to_string()));
    children.flat_map(family).chain([root]).collect()
}

/// A family's processor seconds, with those of its members that have ended.
fn busy(root: i32) -> f64 {
    let ticks = family(root).into_iter().filter_map(stat).flat_map(|it| it[11..15].to_vec());
    ticks.map(|count| count.parse::<f64>().unwrap() / 100.0).sum()
}

/// A family's MiB, with each shared page counted once.
fn memory(root: i32) -> f64 {
    let share = |process| {
        let sums = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
        sums.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    family(root).into_iter().filter_map(share).sum::<f64>() / 1024.0
}
