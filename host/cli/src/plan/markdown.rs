//! A plan for a pull request: the verdict, one table, what happens to whom, and each distinct diff once, folded.

use std::collections::{BTreeSet, HashMap};

use capi_fleet::Summary;
use capi_topology::{Group, Key, Severity, json::field_path};

use super::{
    Report,
    distinct::{self, DistinctDiff},
    documents::Document,
    effects::{self, Effect},
    names,
    problems::{self, Problem},
    report::SameChange,
    table::Row,
};
use crate::print::{
    Reporter, count,
    markup::{escape, fenced, folded, html_code},
};

/// GitHub refuses a comment above 65,536 characters. The margin is for the lines that say what was left out, and for
/// what the action adds.
const MOST_BYTES: usize = 63_000;
/// Each part of the page but the diffs gets at most this much, so that none can crowd out another.
const BYTES_FOR_ONE_PART: usize = 8_000;

/// A list of names gets about one line, but every Cluster that loses machines should be named if that can be done.
const BYTES_FOR_NAMES: usize = 120;
const BYTES_FOR_NAMES_THAT_LOSE: usize = 900;
/// For the Clusters of an error or a warning, which the annotations and the log name too.
const BYTES_FOR_EXAMPLES: usize = 50;

/// Beyond these numbers, the rest is behind a fold.
const ROWS_IN_SIGHT: usize = 12;
const ITEMS_IN_SIGHT: usize = 8;

pub(crate) fn write(report: &Report, group_by: Option<&str>, reporter: &Reporter) -> String {
    let changed = report.outcomes.groups();
    let mut page = format!("## {}\n\n{}\n", report.headline(reporter), report.premise());
    page += &gates(report);
    page += &table(report, group_by);
    page += &what_happens(&changed);
    page += &remarks(report, reporter);
    page += &modules(report, reporter);
    page += &problem_list(reporter, Severity::Error, "Errors", "error");
    page += &problem_list(reporter, Severity::Warning, "Warnings", "warning");

    // The documents come last, but the diffs get only the room that they leave.
    let documents = documents(report, reporter);
    let room = MOST_BYTES.saturating_sub(page.len() + documents.len());
    page + &diffs(changed, room, reporter) + &documents
}

fn gates(report: &Report) -> String {
    let mut text = String::new();
    for sentence in report.gate_sentences() {
        text += &format!("\n**{}**\n", escape(&sentence));
    }
    text
}

/// A column's title, and its number in a row.
type Column = (&'static str, fn(&Summary) -> u64);

const COLUMNS: [Column; 6] = [
    ("Replaced", |sum| sum.machines_replaced),
    ("May be replaced", |sum| sum.machines_possibly_replaced),
    ("Added", |sum| sum.machines_added),
    ("Removed", |sum| sum.machines_removed),
    ("Clusters deleted", |sum| sum.clusters_deleted as u64),
    ("Clusters not planned", |sum| sum.clusters_failed as u64),
];

/// It has no row in which nothing changes, and no column of zeros.
fn table(report: &Report, label: Option<&str>) -> String {
    let (rows, untouched): (Vec<Row>, Vec<Row>) = report
        .rows(label)
        .into_iter()
        .partition(|row| row.summary.clusters_affected + row.summary.clusters_failed > 0);
    if rows.is_empty() {
        return String::new();
    }
    let total = report.outcomes.summary();
    let mut columns = COLUMNS.to_vec();
    columns.retain(|(_, number)| number(&total) > 0);

    let title = escape(label.unwrap_or("Class"));
    let mut head = format!("\n| {title} | Clusters affected | Machines |");
    for (title, _) in &columns {
        head += &format!(" {title} |");
    }
    head += &format!("\n|---|{}\n", "--:|".repeat(columns.len() + 2));

    let mut lines: Vec<String> = rows.iter().map(|row| table_row(row, &columns)).collect();
    let left_out = keep_within(&mut lines, BYTES_FOR_ONE_PART);
    let mut text = format!("{head}{}", lines[..lines.len().min(ROWS_IN_SIGHT)].concat());
    if lines.len() > ROWS_IN_SIGHT {
        let rest = &lines[ROWS_IN_SIGHT..];
        text += &folded(&count(rest.len(), "more row"), &(head + &rest.concat()));
    }
    text += &leaving_out(left_out, "row");
    if !untouched.is_empty() {
        let names = untouched.into_iter().map(|row| row.name).collect();
        let names = escape(&names::listed(names, BYTES_FOR_NAMES));
        text += &format!("\nNot affected: {names}.\n");
    }
    text
}

fn table_row(row: &Row, columns: &[Column]) -> String {
    let summary = &row.summary;
    let mut line = format!(
        "| {} | {} of {} | {} |",
        escape(&row.name),
        summary.clusters_affected,
        summary.clusters,
        summary.machines
    );
    for (_, number) in columns {
        line += &format!(" {} |", number(summary));
    }
    line + "\n"
}

/// The effects on the same Clusters are one list. The list with the most harmful effect comes first.
fn what_happens(changed: &[SameChange<'_>]) -> String {
    let effects = effects::of(changed);
    let mut lists: Vec<Vec<&Effect<'_>>> = Vec::new();
    let mut positions = HashMap::new();
    for effect in &effects {
        let position = *positions.entry(&effect.clusters).or_insert(lists.len());
        if position == lists.len() {
            lists.push(Vec::new());
        }
        lists[position].push(effect);
    }
    let items = lists.iter().map(|list| effect_list(list)).collect();
    fitted(items, BYTES_FOR_ONE_PART, "Cluster group")
}

fn effect_list(effects: &[&Effect<'_>]) -> String {
    let bytes_for = |effect: &Effect<'_>| {
        if effect.removes() {
            BYTES_FOR_NAMES_THAT_LOSE
        } else {
            BYTES_FOR_NAMES
        }
    };
    let mut lines = Vec::new();
    for effect in effects {
        let emphasis = if effect.needs_care() { "**" } else { "" };
        let sentence = escape(&effect.sentence(bytes_for(effect)));
        lines.push(format!("- {emphasis}{sentence}{emphasis}\n"));
    }
    let left_out = keep_within(&mut lines, BYTES_FOR_ONE_PART / 2);
    let clusters = cluster_names(&effects[0].clusters, bytes_for(effects[0]));
    format!("\nIn {clusters}:\n\n{}", lines.concat()) + &leaving_out(left_out, "line")
}

/// They are escaped, and counted if there are several.
fn cluster_names(clusters: &BTreeSet<&Key>, bytes: usize) -> String {
    let names = escape(&names::clusters(clusters.iter().copied(), bytes));
    match clusters.len() {
        1 => names,
        number => format!("{number} Clusters ({names})"),
    }
}

fn remarks(report: &Report, reporter: &Reporter) -> String {
    let mut paragraphs = Vec::new();
    for remark in report.remarks(reporter) {
        paragraphs.push(format!("\n{}\n", escape(&remark)));
    }
    fitted(paragraphs, BYTES_FOR_ONE_PART, "remark")
}

fn modules(report: &Report, reporter: &Reporter) -> String {
    let mut items = Vec::new();
    for change in &report.modules {
        let mut lines = vec![format!("- {}\n", escape(&change.title()))];
        for line in change.lines(reporter) {
            lines.push(format!("  - {}\n", escape(&line)));
        }
        let left_out = keep_within(&mut lines, BYTES_FOR_ONE_PART / 2);
        items.push(lines.concat() + &leaving_out(left_out, "line"));
    }
    if items.is_empty() {
        return String::new();
    }
    "\n### Modules\n\n".to_owned() + &fitted(items, BYTES_FOR_ONE_PART, "module")
}

fn problem_list(reporter: &Reporter, severity: Severity, title: &str, noun: &str) -> String {
    let lines: Vec<String> = problems::of(reporter, severity)
        .iter()
        .map(problem_line)
        .collect();
    if lines.is_empty() {
        return String::new();
    }
    format!("\n### {title}\n\n") + &fitted(lines, BYTES_FOR_ONE_PART, noun)
}

fn problem_line(problem: &Problem<'_>) -> String {
    let mut context = Vec::new();
    if let Some(place) = &problem.place {
        context.push(place.clone());
    }
    if !problem.clusters.is_empty() {
        let clusters = names::clusters(problem.clusters.iter().copied(), BYTES_FOR_EXAMPLES);
        context.push(format!("for {clusters}"));
    }

    let message = escape(&problem.message(BYTES_FOR_NAMES));
    let mut line = format!("- `{}` {message}", problem.code);
    if !context.is_empty() {
        line += &format!(" ({})", escape(&context.join(", ")));
    }
    line + "\n"
}

fn diffs(mut changed: Vec<SameChange<'_>>, room: usize, reporter: &Reporter) -> String {
    let affected = changed.iter().map(Vec::len).sum();
    // That a deleted Cluster's objects are deleted goes without saying.
    changed.retain(|clusters| !clusters[0].1.is_deleted);
    let mut folds = Vec::new();
    for distinct in distinct::diffs(&changed, reporter) {
        folds.push(folded(
            &diff_title(&distinct, reporter),
            &diff_body(&distinct, affected),
        ));
    }
    if folds.is_empty() {
        return String::new();
    }
    "\n### Diffs\n".to_owned() + &fitted(folds, room, "diff")
}

fn diff_title(distinct: &DistinctDiff<'_>, reporter: &Reporter) -> String {
    let example = distinct.example;
    let kind = html_code(&example.key.kind);
    let verb = distinct::verb(example.change);
    let mut title = format!("{} × {kind} {verb}", distinct.objects);
    if distinct.clusters.len() == 1 {
        let cluster = names::clusters(distinct.clusters.iter().copied(), names::ALL);
        title += &format!(" ({})", html_code(&cluster));
    }
    // A path holds the keys of maps, which can be any text.
    let fields: Vec<String> = example
        .fields
        .iter()
        .map(|pointer| reporter.masked(&field_path(pointer)))
        .collect();
    if !fields.is_empty() {
        let fields = names::listed(fields, BYTES_FOR_NAMES);
        title += &format!(": {}", html_code(&fields));
    }
    title
}

fn diff_body(distinct: &DistinctDiff<'_>, affected: usize) -> String {
    let example = distinct.example;
    let clusters = if affected > 1 && distinct.clusters.len() == affected {
        "every affected Cluster".to_owned()
    } else {
        cluster_names(&distinct.clusters, BYTES_FOR_NAMES)
    };
    let mut text = format!("\nIn {clusters}");
    if example.slot.group != Group::Cluster {
        let owners = names::groups(distinct.groups.iter().copied(), BYTES_FOR_NAMES);
        text += &format!(", for the {}", escape(&owners));
    }
    text += &format!("{}.", escape(&distinct.by_patches()));
    if distinct.lines.is_empty() {
        return text + "\n";
    }
    let name = escape(&example.key.name);
    text + &format!(" Shown for {name}:\n") + &fenced(&distinct.lines)
}

fn documents(report: &Report, reporter: &Reporter) -> String {
    let mut text = String::new();
    for list in report.document_lists(reporter) {
        let items = list.documents.iter().map(document).collect();
        let room = BYTES_FOR_ONE_PART.saturating_sub(text.len());
        text += &format!("\n### {}\n\n", list.title);
        text += &fitted(items, room, "document");
    }
    text
}

fn document(document: &Document) -> String {
    let mut item = format!("- {}\n", escape(&document.line));
    for note in &document.notes {
        item += &format!("  - {}\n", escape(note));
    }
    if !document.diff.is_empty() {
        item += &fenced(&document.diff);
        item += "\n";
    }
    item
}

/// The first items, then a fold with the others that fit into `room`, and then the number of the rest.
fn fitted(mut items: Vec<String>, room: usize, noun: &str) -> String {
    let left_out = keep_within(&mut items, room);
    let rest = items.split_off(items.len().min(ITEMS_IN_SIGHT));
    let mut text = items.concat();
    if !rest.is_empty() {
        let title = count(rest.len(), &format!("more {noun}"));
        text += &folded(&title, &format!("\n{}", rest.concat()));
    }
    text + &leaving_out(left_out, noun)
}

/// Keeps the parts that fit into `room` together, and counts the others.
fn keep_within(parts: &mut Vec<String>, mut room: usize) -> usize {
    let all = parts.len();
    parts.retain(|part| {
        let fits = part.len() <= room;
        if fits {
            room -= part.len();
        }
        fits
    });
    all - parts.len()
}

fn leaving_out(number: usize, noun: &str) -> String {
    if number == 0 {
        return String::new();
    }
    let left_out = count(number, noun);
    format!("\n*Left out to fit a comment: {left_out}. The text format has everything.*\n")
}
