//! `new`: starts a module's project, with a copy of the SDK so that it builds anywhere.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, bail};

/// Create a project for a new module, with its source, a sample class and Cluster, a test case and a Makefile
#[derive(clap::Args)]
#[command(after_help = "Examples:
  host new node-labels && cd node-labels && make && host test
  host new node-labels --lang go --typed")]
pub(crate) struct Args {
    /// The name of the module, and of the folder to create
    #[arg(value_parser = module_name)]
    name: String,

    /// The language to write the module in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,

    /// Edit templates as Cluster API's own Go structs. This needs --lang go
    #[arg(long)]
    typed: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Go,
    #[value(alias = "javascript")]
    Js,
    Python,
}

/// A path in the new project, and its text.
type File = (&'static str, &'static str);

/// Files of host/cli/scaffolds, in which the module is called `my-module`. Some are stored under another name, so that
/// cargo and git do not take them for this repository's own.
macro_rules! scaffold {
    ($folder:literal: $($path:literal $(+ $suffix:literal)?),+) => {
        &[$(($path, include_str!(concat!("../../scaffolds/", $folder, "/", $path $(, $suffix)?)))),+]
    };
}

/// Files of this repository. They keep their paths, because the Rust SDK finds the WIT world by its own.
macro_rules! vendored {
    ($folder:literal: $($path:literal),+) => {
        &[$((concat!("capi-wasm/", $folder, "/", $path), include_str!(concat!("../../../../", $folder, "/", $path)))),+]
    };
}

const COMMON: &[File] = scaffold!("common": "README.md", ".gitignore" + ".in", "cases/class.yaml",
    "cases/greeting/cluster.yaml", "cases/greeting/expected.yaml");
const GO_SDK: &[File] = vendored!("sdk/go":
    "go.mod",
    "abi_wasip1.go",
    "builtins.go",
    "builtins_json.go",
    "codec.go",
    "diff.go",
    "edit.go",
    "extension.go",
    "json.go",
    "module.go",
    "pointer.go",
    "scope.go",
    "template.go",
    "typed/go.mod",
    "typed/carry.go",
    "typed/schema.go",
    "typed/typed.go"
);
const TYPED_GO: Project = Project {
    files: scaffold!("go-typed": "main.go", "greeting.yaml", "go.mod", "Makefile"),
    sdk: GO_SDK,
    needs: "Go 1.26 or later",
};
const WIT: &str = include_str!("../../../../wit/1.0.0/patch.wit");
const WIT_PATH: &str = "capi-wasm/wit/1.0.0/patch.wit";

struct Project {
    /// The module's source comes first.
    files: &'static [File],
    sdk: &'static [File],
    needs: &'static str,
}

impl Language {
    fn project(self) -> Project {
        match self {
            Self::Rust => Project {
                files: scaffold!("rust": "src/lib.rs", "Cargo.toml" + ".in", ".cargo/config.toml" + ".in", "Makefile"),
                sdk: vendored!("sdk/rust": "Cargo.toml", "src/builtins.rs", "src/description.rs", "src/diff.rs",
                    "src/edit.rs", "src/guest.rs", "src/lib.rs", "src/pointer.rs", "src/request.rs",
                    "src/template.rs", "src/testing.rs"),
                needs: "Rust 1.95 or later",
            },
            Self::Go => Project {
                files: scaffold!("go": "main.go", "go.mod", "Makefile"),
                sdk: GO_SDK,
                needs: "Go 1.24 or later",
            },
            Self::Js => Project {
                files: scaffold!("js": "module.js", "package.json", "Makefile"),
                sdk: vendored!("sdk/js": "capi-wasm.js", "json.js"),
                needs: "Node.js 20 or later, with npm",
            },
            Self::Python => Project {
                files: scaffold!("python": "module.py", "requirements.txt", "Makefile"),
                sdk: vendored!("sdk/python": "capi_wasm.py", "capi_wasm_entry.py"),
                needs: "Python 3.10 or later, with venv",
            },
        }
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        if self.typed && !matches!(self.lang, Language::Go) {
            clap::Error::raw(
                clap::error::ErrorKind::ArgumentConflict,
                "--typed needs --lang go\n",
            )
            .exit();
        }
        let name = &self.name;
        let project = if self.typed {
            TYPED_GO
        } else {
            self.lang.project()
        };
        match fs::create_dir(name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} already exists: choose another name")
            }
            result => result.with_context(|| format!("creating {name}"))?,
        }
        if let Err(error) = project.write(name) {
            // The folder is ours, and half a project would block the next attempt.
            let _ = fs::remove_dir_all(name);
            return Err(error).with_context(|| format!("writing {name}"));
        }
        anstream::eprintln!(
            "Created {name}. The module is {}. Next:\n",
            project.source()
        );
        anstream::eprintln!(
            "  cd {name}\n  make        # needs {}\n  host test",
            project.needs
        );
        Ok(ExitCode::SUCCESS)
    }
}

impl Project {
    fn source(&self) -> &'static str {
        self.files[0].0
    }

    fn write(&self, name: &str) -> io::Result<()> {
        let write = |path: &str, text: &str| {
            let path = Path::new(name).join(path);
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            fs::write(path, text)
        };
        for (path, text) in COMMON.iter().chain(self.files) {
            // The file name has no dashes, so the second step cannot match inside what the first wrote.
            let text = text
                .replace("my_module", &name.replace('-', "_"))
                .replace("my-module", name);
            write(
                path,
                &text
                    .replace("{source}", self.source())
                    .replace("{needs}", self.needs),
            )?;
        }
        write(WIT_PATH, WIT)?;
        for (path, text) in self.sdk {
            write(path, text)?;
        }
        Ok(())
    }
}

/// Accepts a name that works as a folder and as a package in each language. Without underscores it also suits a
/// ConfigMap.
fn module_name(name: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_valid = name.len() <= 63
        && name.starts_with(|letter: char| letter.is_ascii_lowercase())
        && name
            .split(['-', '_'])
            .all(|word| !word.is_empty() && word.chars().all(is_plain));
    if name == "capi-wasm-sdk" {
        return Err("that is the name of the SDK");
    }
    if !is_valid {
        return Err(
            "start with a letter, and use at most 63 lower-case letters, digits and single dashes, as in node-labels",
        );
    }
    Ok(name.to_owned())
}
