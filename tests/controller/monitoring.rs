//! `deploy/monitoring`, held against promtool and against the metrics of real processes.

use std::collections::BTreeSet;

use capi_testkit::{ApiServer, Audit, Scratch, Serve, succeed, tool};
use serde_json::{Value, json};

use crate::{operation::probe, support::*};

const DASHBOARD: &str = include_str!("../../deploy/monitoring/dashboard.json");
const RUNBOOK: &str = include_str!("../../docs/runbook.md");

fn rule_file() -> Value {
    manifests("../monitoring/rules.yaml")[0]["spec"].take()
}

fn alerts() -> Vec<Value> {
    items(&rule_file()["groups"][0]["rules"]).to_vec()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = items(&dashboard["panels"]).iter();
    let targets = panels.flat_map(|panel| items(&panel["targets"]));
    targets
        .map(|target| text(&target["expr"]).replace("$__rate_interval", "5m"))
        .collect()
}

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .filter(|word| word.starts_with("capi_"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn each_alert_fires_when_it_should_and_has_its_section_in_the_runbook() {
    let folder = Scratch::default();
    let cases = include_str!("fixtures/alerts.yaml");
    folder.write("rules.yaml", rule_file().to_string());
    succeed(tool("promtool").args(["test", "rules", &folder.write("alerts.yaml", cases)]));
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert_has(cases, &[&format!("alertname: {name}\n")]);
        assert_has(RUNBOOK, &[&format!("\n## {name}\n")]);
    }
}

#[test]
fn the_dashboards_queries_are_valid() {
    let queries = dashboard_queries().into_iter().enumerate();
    let rules: Value = queries
        .map(|(n, query)| json!({"record": format!("panel_{n}"), "expr": query}))
        .collect();
    let file = json!({"groups": [{"name": "dashboard", "rules": rules}]});
    let folder = Scratch::default();
    let file = folder.write("rules.yaml", file.to_string());
    let said = succeed(tool("promtool").args(["check", "rules", &file]));
    assert_has(&said, &["12 rules found"]);
}

#[test]
fn every_metric_that_the_alerts_and_the_dashboard_name_is_exported() {
    let mut queries = dashboard_queries();
    queries.extend(alerts().iter().map(|alert| text(&alert["expr"]).to_owned()));
    let mut missing = metric_names(&queries.join(" "));
    assert!(missing.len() > 5, "{missing:?}");
    let mut cross_off = |scraped: String| {
        let samples = scraped.lines().filter(|line| !line.starts_with('#'));
        let exported = metric_names(&Vec::from_iter(samples).join(" "));
        missing.retain(|name| !exported.contains(name));
        missing.is_empty()
    };

    // Its leader would look at the Clusters of the other tests.
    let api = ApiServer::start(Audit::Off);
    let rollouts = Serve::start(
        host()
            .args(["rollouts", "--kubeconfig"])
            .arg(api.kubeconfig()),
    );
    let hold = rollouts
        .client
        .post(rollouts.hook_url("generatepatches/hold"));
    hold.body("{}").send().unwrap();
    cross_off(rollouts.probe("/metrics").text().unwrap());

    let fleet = Fleet::new();
    fleet.controller.signal("KILL");
    let mut leader = fleet.replica("\"leading\"");
    fleet.site.until("every metric has a sample", || {
        cross_off(probe(&mut leader, "/metrics"))
    });
}
