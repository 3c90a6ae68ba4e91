//! Generates docs/commands.md from the definitions that `--help` prints.

use std::{collections::BTreeMap, env, fs, path::Path};

use clap::{Arg, Command};

const INTRODUCTION: &str = "\
# Commands

<!-- This page is generated. Edit the help texts in host/cli/src, and run: UPDATE=1 cargo test --workspace --test cli reference:: -->

This page lists every command and flag, as `host COMMAND --help` does. [Running the commands](running.md) explains what
they have in common, including [exit codes](running.md#exit-codes) and [golden cases](running.md#golden-cases).
";
const TABLE_HEAD: &str = "| Argument | Meaning | Default |\n|---|---|---|\n";

/// For each heading in `--help`, the table rows of its flags, each with the commands that take the flag.
type Headings = BTreeMap<String, BTreeMap<String, Vec<String>>>;

/// `UPDATE=1` rewrites the page.
#[test]
fn the_command_reference_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/commands.md");
    let wanted = page();
    if env::var_os("UPDATE").is_some() {
        fs::write(&path, &wanted).unwrap();
    }
    let is_current = fs::read_to_string(&path).unwrap() == wanted;
    assert!(
        is_current,
        "docs/commands.md is outdated; run this test with UPDATE=1"
    );
}

#[test]
fn every_argument_has_a_help_text() {
    for command in commands(&program()) {
        for argument in arguments(command) {
            assert!(
                argument.get_help().is_some(),
                "{} {}",
                command.get_name(),
                argument.get_id()
            );
        }
    }
}

fn program() -> Command {
    let mut program = capi_wasm::command().name("host").bin_name("host");
    program.build();
    program
}

fn commands(program: &Command) -> impl Iterator<Item = &Command> {
    program
        .get_subcommands()
        .filter(|command| command.get_name() != "help" && !command.is_hide_set())
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|argument| argument.get_id() != "help" && !argument.is_hide_set())
}

fn page() -> String {
    let program = program();
    let mut page = format!("{INTRODUCTION}\n| Command | What it does |\n|---|---|\n");
    let mut headings = Headings::new();
    for command in commands(&program) {
        let name = command.get_name();
        page += &format!(
            "| [`{name}`](#{name}) | {} |\n",
            command.get_about().unwrap()
        );
        for argument in arguments(command) {
            if let Some(heading) = argument.get_help_heading() {
                let rows = headings.entry(heading.to_owned()).or_default();
                rows.entry(row(argument))
                    .or_default()
                    .push(format!("`{name}`"));
            }
        }
    }
    page += &notes_and_examples(&program);

    // A flag that only one command takes is listed with that command.
    for rows in headings.values_mut() {
        rows.retain(|_, commands| commands.len() > 1);
    }
    headings.retain(|_, rows| !rows.is_empty());
    for command in commands(&program) {
        page += &section(command, &headings);
    }
    page + &shared_flags(&headings)
}

fn section(command: &Command, shared: &Headings) -> String {
    let mut text = format!(
        "\n## {}\n\n{}.\n",
        command.get_name(),
        command.get_about().unwrap()
    );
    for alias in command.get_visible_aliases() {
        text += &format!("You can also write it as `host {alias}`.\n");
    }
    text += &format!("\n```text\n{}\n```\n", command.clone().render_usage());
    text += &notes_and_examples(command);

    text += &format!("\n{TABLE_HEAD}");
    let mut links = BTreeMap::<&str, Vec<String>>::new();
    for argument in arguments(command) {
        let row = row(argument);
        let heading = argument.get_help_heading().unwrap_or_default();
        if shared
            .get(heading)
            .is_some_and(|rows| rows.contains_key(&row))
        {
            let flag = format!("`--{}`", argument.get_long().unwrap());
            links.entry(heading).or_default().push(flag);
        } else {
            text += &format!("{row}\n");
        }
    }
    if !links.is_empty() {
        text += "\nIt also takes these shared flags:\n\n";
    }
    for (heading, flags) in links {
        let anchor = heading.to_lowercase().replace(' ', "-");
        text += &format!("- [{heading}](#{anchor}): {}\n", flags.join(", "));
    }
    text
}

fn shared_flags(headings: &Headings) -> String {
    let mut text = "\n## Shared flags\n".to_owned();
    for (heading, rows) in headings {
        text += &format!("\n### {heading}\n\n");
        text += "| Flag | Meaning | Default | Commands |\n|---|---|---|---|\n";
        for (row, commands) in rows {
            text += &format!("{row} {} |\n", commands.join(", "));
        }
    }
    text
}

/// The paragraphs that follow the flags in `--help`.
fn notes_and_examples(command: &Command) -> String {
    let mut text = String::new();
    for paragraph in command.get_after_help().unwrap().to_string().split("\n\n") {
        if let Some(examples) = paragraph.strip_prefix("Examples:\n") {
            let lines: Vec<&str> = examples.lines().map(str::trim_start).collect();
            text += &format!("\n```sh\n{}\n```\n", lines.join("\n"));
        } else {
            text += &format!("\n{paragraph}\n");
        }
    }
    text
}

fn row(argument: &Arg) -> String {
    let help = argument.get_help().unwrap().to_string();
    // A default that is not one fixed value is described at the end of the help text.
    let (help, default) = match help.split_once(" [default: ") {
        Some((help, default)) => (help, default.trim_end_matches(']').to_owned()),
        None => (help.as_str(), fixed_default(argument)),
    };
    let mut meaning = format!("{}.", help.trim_end_matches('.'));
    if argument.is_required_set() {
        meaning += " It is required.";
    }
    if let Some(variable) = argument.get_env() {
        meaning += &format!(" `${}` sets it too.", variable.to_string_lossy());
    }
    meaning += &possible_values(argument);

    let mut spelling = argument.to_string();
    if let Some(short) = argument.get_short() {
        spelling = format!("-{short}, {spelling}");
    }
    let cells = [format!("`{spelling}`"), meaning, default].map(|cell| cell.replace('|', "\\|"));
    format!("| {} |", cells.join(" | "))
}

fn fixed_default(argument: &Arg) -> String {
    match argument.get_default_values().first() {
        Some(value) if argument.get_action().takes_values() => {
            format!("`{}`", value.to_string_lossy())
        }
        _ => String::new(),
    }
}

fn possible_values(argument: &Arg) -> String {
    let mut values = Vec::new();
    for value in argument.get_possible_values() {
        match value.get_help() {
            Some(help) => values.push(format!("`{}` ({help})", value.get_name())),
            None => values.push(format!("`{}`", value.get_name())),
        }
    }
    if values.is_empty() {
        return String::new();
    }
    format!(" Values: {}.", values.join(", "))
}
