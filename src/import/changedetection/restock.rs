//! A watch on stock and price. It takes a watch for each, since a watch has one rule.

use super::{
    data::{Restock, Watch},
    scope::Scope,
};
use crate::import::{
    lenient::{Flag, Text},
    plan::{Plan, written_number},
};

pub fn plan(scope: &Scope, plan: &mut Plan) {
    let settings = settings(scope);
    let follows_price = !Flag::is_off(settings.follow_price_changes);
    let limits = [("below", settings.price_change_min), ("above", settings.price_change_max)];
    let limits =
        limits.iter().filter_map(|(when, it)| Some((*when, written_number(it.positive()?))));
    let limits: Vec<_> = limits.filter(|_| follows_price).collect();
    let share = settings.price_change_threshold_percent.positive().filter(|_| follows_price);
    let share = share.map(|share| written_number(share) + "%");
    let stock = settings.in_stock_processing.given().unwrap_or("in_stock_only");
    if stock != "off" || !follows_price {
        plan.part("stock", &[("when", "available")]);
        match stock {
            "off" => plan.doubt("it followed neither the stock nor the price"),
            "all_changes" => {}
            _ => plan.note("it also tells when the product sells out"),
        }
        if !limits.is_empty() {
            plan.note(
                "it tells of stock at any price, where a price within its limits kept it silent",
            );
        }
    }
    for (when, limit) in &limits {
        plan.part(format!("{when} {limit}"), &[("when", when), ("value", limit)]);
        plan.note(
            "it tells when the price passes a limit and comes back, and not of each move beyond",
        );
    }
    if follows_price && limits.is_empty() {
        for when in ["drops", "rises"] {
            plan.part(when, &[("when", when), ("value", share.as_deref().unwrap_or("any"))]);
        }
        plan.note("a move counts from the price that was last told, and not from the last check");
    } else if let Some(share) = share {
        plan.note(format!("passing a limit is told even if the price moved by less than {share}"));
    }
    if scope.watch.conditions.iter().any(|it| it.operator.given().is_some()) {
        plan.doubt("its conditions are left out");
    }
}

fn settings(scope: &Scope) -> Restock {
    let of = |it: &Watch| it.processor_config_restock_diff.clone().or(it.restock_settings.clone());
    let of_a_tag = scope.tags().filter(|tag| tag.overrides_watch.0).find_map(of);
    of_a_tag.or(of(scope.watch)).unwrap_or_else(|| {
        let stock = if Flag::is_off(scope.watch.in_stock_only) { "all_changes" } else { "" };
        Restock {
            in_stock_processing: Text(stock.to_owned()),
            follow_price_changes: scope.watch.follow_price_changes,
            ..Restock::default()
        }
    })
}
