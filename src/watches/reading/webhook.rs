//! The bodies of well-known webhooks, as a few lines for people.

use serde_json::Value;

use crate::text;

const MOST_ALERTS: usize = 15;
const MOST_COMMITS: usize = 5;
/// GitHub's subjects of an event, the most particular first, with what to call each.
const SUBJECTS: [(&str, &str); 11] = [
    ("comment", "comment"),
    ("review", "review"),
    ("pull_request", "pull request"),
    ("issue", "issue"),
    ("discussion", "discussion"),
    ("release", "release"),
    ("workflow_run", "workflow"),
    ("workflow_job", "job"),
    ("check_run", "check"),
    ("alert", "alert"),
    ("forkee", "fork"),
];

/// `None` if it is none of them. `event` is the one that GitHub names in a header.
pub fn summary(body: &Value, event: Option<&str>) -> Option<String> {
    let lines = alerts(body).or_else(|| older_grafana(body)).or_else(|| github(body, event))?;
    let lines = lines.iter().map(|line| text::one_line(line, 400)).filter(|line| !line.is_empty());
    Some(lines.collect::<Vec<_>>().join("\n"))
}

/// The first of these fields that has any text.
fn first<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().filter_map(|key| value[key].as_str()).find(|text| !text.trim().is_empty())
}

fn optional(text: Option<&str>, before: &str, after: &str) -> String {
    text.map(|text| format!("{before}{text}{after}")).unwrap_or_default()
}

/// Alertmanager's, which Grafana's extends.
fn alerts(body: &Value) -> Option<Vec<String>> {
    let mut all: Vec<&Value> =
        body["alerts"].as_array().filter(|all| !all.is_empty())?.iter().collect();
    all.sort_by_key(|alert| alert["status"] != "firing");
    let mut lines = Vec::new();
    for alert in all.iter().take(MOST_ALERTS) {
        let labels = Some(&alert["labels"]).filter(|labels| labels.is_object())?;
        lines.push(format!(
            "{}: {}{}{}",
            alert["status"].as_str()?,
            first(labels, &["alertname"]).or(first(body, &["title"])).unwrap_or("an alert"),
            optional(first(labels, &["instance", "host", "pod", "service", "job"]), " on ", ""),
            optional(first(labels, &["severity"]), " (", ")"),
        ));
        let about =
            ["summary", "description", "message"].map(|key| first(&alert["annotations"], &[key]));
        lines.extend(
            about.into_iter().flatten().take(if all.len() > 3 { 1 } else { 2 }).map(Into::into),
        );
        let values = alert["values"].as_object().into_iter().flatten();
        lines.push(
            values.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", "),
        );
        lines.extend(first(alert, &["panelURL", "dashboardURL"]).map(Into::into));
    }
    let left_out = all.len().saturating_sub(MOST_ALERTS) as u64;
    let more = left_out.saturating_add(body["truncatedAlerts"].as_u64().unwrap_or(0));
    let firing = all.iter().skip(MOST_ALERTS).filter(|alert| alert["status"] == "firing").count();
    lines
        .extend((more > 0).then(|| format!("… and {more} more, at least {firing} of them firing")));
    Some(lines)
}

fn older_grafana(body: &Value) -> Option<Vec<String>> {
    let head = format!("{}: {}", body["state"].as_str()?, body["ruleName"].as_str()?);
    let rest = ["message", "ruleUrl"].into_iter().filter_map(|key| first(body, &[key]));
    Some([head].into_iter().chain(rest.map(Into::into)).collect())
}

fn github(body: &Value, event: Option<&str>) -> Option<Vec<String>> {
    let who = first(&body["sender"], &["login"]).or(first(&body["pusher"], &["name"]));
    let place = first(&body["repository"], &["full_name"]).filter(|_| who.or(event).is_some());
    let place = place.or(event.and(first(&body["organization"], &["login"])))?;
    let by = optional(who, " by ", "");
    if body["zen"].is_string() {
        return Some(vec![format!("{place}: the webhook is set up")]);
    }
    if let (Some(name), Some(commits)) = (body["ref"].as_str(), body["commits"].as_array()) {
        let name = name.trim_start_matches("refs/heads/").replace("refs/tags/", "tag ");
        let what = match commits.len() {
            _ if body["deleted"] == true => format!("{name} deleted"),
            0 => format!("{name} pushed"),
            count => format!("{} pushed to {name}", text::counted(count, "commit")),
        };
        let subjects =
            commits.iter().filter_map(|commit| commit["message"].as_str()?.lines().next());
        let rest = subjects.take(MOST_COMMITS).chain(first(body, &["compare", "compare_url"]));
        return Some(
            [format!("{place}: {what}{by}")].into_iter().chain(rest.map(Into::into)).collect(),
        );
    }
    let mut subjects =
        SUBJECTS.iter().map(|(key, noun)| (&body[key], *noun)).filter(|it| it.0.is_object());
    let Some((subject, noun)) = subjects.next() else {
        let action = optional(first(body, &["action", "state", "ref"]), " ", "");
        let link = first(body, &["target_url"]).or(first(&body["repository"], &["html_url"]));
        return Some(vec![format!("{place}: {}{action}{by}", event?), optional(link, "", "")]);
    };
    let action = if subject["merged"] == true { Some("merged") } else { first(body, &["action"]) };
    let about = if matches!(noun, "comment" | "review") {
        subjects.next().map_or(subject, |it| it.0)
    } else {
        subject
    };
    let number = about["number"].as_u64().map(|number| format!("#{number} ")).unwrap_or_default();
    let title = first(about, &["title", "name", "tag_name", "full_name"]).unwrap_or_default();
    let tag = first(about, &["tag_name"]).filter(|tag| !title.contains(tag));
    let result =
        first(subject, &["conclusion"]).or(first(subject, &["state"]).filter(|_| noun == "review"));
    Some(vec![
        format!("{place}: {noun}{}{by}{}", optional(action, " ", ""), optional(result, ": ", "")),
        format!("{number}{title}{}", optional(tag.or(first(about, &["head_branch"])), " (", ")")),
        optional(
            first(subject, &["body"]).filter(|_| matches!(noun, "comment" | "review")),
            "",
            "",
        ),
        optional(first(subject, &["html_url"]), "", ""),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn alerts_are_listed_with_their_own_status() {
        let body = json!({ "status": "firing", "truncatedAlerts": 2, "alerts": [
            { "status": "firing", "labels": { "alertname": "DiskFull", "instance": "nas", "severity": "page" },
              "annotations": { "summary": "The NAS is full" }, "values": { "B": 97.5 } },
            { "status": "resolved", "labels": { "alertname": "Hot" } },
        ]});
        let lines =
            "firing: DiskFull on nas (page)\nThe NAS is full\nB=97.5\nresolved: Hot\n… and 2 more";
        assert!(summary(&body, None).unwrap().starts_with(lines));
        let mut late = body.clone();
        late["alerts"] = json!([body["alerts"][1], body["alerts"][0]]);
        assert_eq!(summary(&late, None), summary(&body, None));
        assert_eq!(summary(&json!({ "alerts": [{ "text": "storm" }] }), None), None);
    }

    #[test]
    fn githubs_events_say_who_did_what_and_where() {
        for (mut body, event, lines) in [
            (
                json!({ "action": "published", "release": { "name": "Spring", "tag_name": "v2", "html_url": "L" } }),
                "release",
                "a/b: release published by ann\nSpring (v2)\nL",
            ),
            (
                json!({ "ref": "refs/heads/main", "commits": [{ "message": "Fix it\n\nWhy" }], "compare": "L" }),
                "push",
                "a/b: 1 commit pushed to main by ann\nFix it\nL",
            ),
            (
                json!({ "action": "closed", "pull_request": { "number": 4, "title": "Tidy", "merged": true } }),
                "pull_request",
                "a/b: pull request merged by ann\n#4 Tidy",
            ),
            (
                json!({ "action": "created", "issue": { "number": 9, "title": "Crash" }, "comment": { "body": "Same" } }),
                "issue_comment",
                "a/b: comment created by ann\n#9 Crash\nSame",
            ),
            (
                json!({ "action": "completed", "workflow_run": { "name": "CI", "conclusion": "failure", "head_branch": "main" } }),
                "workflow_run",
                "a/b: workflow completed by ann: failure\nCI (main)",
            ),
            (json!({ "action": "created" }), "star", "a/b: star created by ann"),
        ] {
            body["repository"] = json!({ "full_name": "a/b" });
            body["sender"] = json!({ "login": "ann" });
            assert_eq!(summary(&body, Some(event)).unwrap(), lines);
        }
    }
}
