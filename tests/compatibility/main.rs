//! What users made with a released version, and what their programs call, still works.
//!
//! Each numbered folder was made by that version's commit, as CONTRIBUTING.md describes, and never changes.

mod rollout;

use std::{
    collections::BTreeSet,
    env, fs, io,
    path::{Path, PathBuf},
};

use capi_testkit::{Scratch, host};
use flate2::read::GzDecoder;
use serde_json::Value;

const HOST: &str = env!("CARGO_BIN_EXE_host");
/// Run in a release's folder. Between them they bring out every field that an input can.
const JSON_COMMANDS: [&str; 7] = [
    "inspect rust/azure_json.wasm",
    "run-patch rust/azure_json.wasm -f fleet --patch azure-json",
    "render -f fleet",
    "explain -f fleet",
    "explain -f fleet -f change.yaml",
    "plan -f change.yaml -f broken.yaml --from fleet",
    "plan -f change.yaml --from fleet --skip-patch azure-json",
];

/// A release's folder, copied, with its modules unpacked.
struct Release {
    source: PathBuf,
    copy: Scratch,
}

fn releases() -> Vec<Release> {
    let folders =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/compatibility"))
            .unwrap();
    let folders = folders
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let releases: Vec<_> = folders.map(Release::unpack).collect();
    assert!(!releases.is_empty());
    releases
}

impl Release {
    fn unpack(source: PathBuf) -> Self {
        let copy = Scratch::default();
        for file in walkdir::WalkDir::new(&source)
            .into_iter()
            .flatten()
            .filter(|it| it.file_type().is_file())
        {
            let name = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
            let (mut file, mut content) = (fs::File::open(file.path()).unwrap(), Vec::new());
            match name.ends_with(".gz") {
                true => io::copy(&mut GzDecoder::new(file), &mut content).unwrap(),
                false => io::copy(&mut file, &mut content).unwrap(),
            };
            copy.write(name.trim_end_matches(".gz"), content);
        }
        Self { source, copy }
    }

    #[track_caller]
    fn run(&self, program: &str, arguments: &str) -> String {
        let output = host(program)
            .current_dir(self.copy.path())
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(
            !output.stdout.is_empty(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(
            output.status.success() || arguments.starts_with("plan"),
            "{arguments}: {output:?}"
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// A line for each flag of each command, and for each field of its JSON output with the field's type.
    fn surface(&self, program: &str) -> BTreeSet<String> {
        let (mut lines, overview) = (BTreeSet::new(), self.run(program, "--help"));
        let commands = overview
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|it| !it.is_empty());
        let commands = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for command in commands.filter(|command| !["", "help"].contains(command)) {
            let help = self.run(program, &format!("{command} -h"));
            let is_flag = |word: &&str| word.starts_with('-') && !word.contains('`');
            let flags = help
                .lines()
                .flat_map(|line| line.split_whitespace().take_while(is_flag));
            lines.extend(
                flags.map(|flag| format!("{command} {}", flag.trim_end_matches([',', '.']))),
            );
        }
        for arguments in JSON_COMMANDS {
            let command = format!("{} -o json: ", arguments.split(' ').next().unwrap());
            for document in serde_json::Deserializer::from_str(
                &self.run(program, &format!("{arguments} -o json")),
            )
            .into_iter()
            {
                fields(&document.unwrap(), command.clone(), &mut lines);
            }
        }
        lines
    }
}

fn fields(value: &Value, path: String, into: &mut BTreeSet<String>) {
    let kind = match value {
        // Below these is the users' content.
        _ if [".spec", ".metadata", ".before", ".after", ".value"]
            .iter()
            .any(|end| path.ends_with(end)) =>
        {
            "any"
        }
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| fields(item, format!("{path}[]"), into));
        }
        Value::Object(all) => {
            return all
                .iter()
                .for_each(|(key, field)| fields(field, format!("{path}.{key}"), into));
        }
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    into.insert(format!("{path} {kind}"));
}

#[test]
fn released_modules_pass_their_released_golden_case() {
    for release in releases() {
        for module in ["rust/azure_json.wasm", "go/azure_json.wasm"] {
            assert!(
                release
                    .run(HOST, &format!("test --module {module}"))
                    .contains("every-role")
            );
            let described: Value = release
                .run(HOST, &format!("inspect {module} -o json"))
                .parse()
                .unwrap();
            assert_eq!(described["name"], "azure-json");
        }
    }
}

#[test]
fn a_released_config_map_renders_the_released_bytes_and_names() {
    for release in releases() {
        let rendered = fs::read_to_string(release.source.join("rendered.yaml")).unwrap();
        assert_eq!(release.run(HOST, "render -f fleet"), rendered);
    }
}

/// With `RELEASED_HOST=PATH`, a folder that has no `surface.txt` yet gets that program's.
#[test]
fn no_released_flag_or_json_field_is_gone() {
    for release in releases() {
        let file = release.source.join("surface.txt");
        if let (Ok(program), false) = (env::var("RELEASED_HOST"), file.exists()) {
            fs::write(
                &file,
                release
                    .surface(&program)
                    .into_iter()
                    .map(|line| line + "\n")
                    .collect::<String>(),
            )
            .unwrap();
        }
        let (released, present) = (fs::read_to_string(file).unwrap(), release.surface(HOST));
        let gone: Vec<&str> = released
            .lines()
            .filter(|line| !present.contains(*line))
            .collect();
        assert!(gone.is_empty(), "{gone:#?}");
    }
}
