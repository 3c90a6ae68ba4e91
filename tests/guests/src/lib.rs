//! A module that misbehaves as its settings say, on the raw bindings so that no SDK tidies up after it.
//!
//! | Setting | Meaning |
//! |---|---|
//! | `do` | What `generate` and `validate` do: a comma-separated list of the actions in [`act`] |
//! | `describe` | The same for `describe` |
//! | `n`, `text` | An action's number and string |
//! | `kinds`, `variables` | What `describe` declares: a comma-separated list, and JSON |
#![cfg(target_family = "wasm")]
#![expect(
    unsafe_code,
    clippy::too_many_arguments,
    reason = "the generated exports"
)]

use std::{
    collections::{HashMap, hash_map::RandomState},
    hash::BuildHasher,
    hint::black_box,
    io::{self, Read, Write},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant, SystemTime},
};

use capi_wasm::patch::types::PatchFormat;
use serde_json::{Value, json};

wit_bindgen::generate!({ path: "../../wit/1.0.0", world: "module" });

struct TestGuest;
export!(TestGuest);

impl Guest for TestGuest {
    fn describe(settings: Settings) -> Result<Description, String> {
        let request = Request {
            settings,
            variables: String::new(),
            builtins: String::new(),
            templates: Vec::new(),
        };
        act_all(&request, "describe")?;
        Ok(Description {
            name: "test-guest".into(),
            version: "1.2.3".into(),
            variables: setting(&request, "variables").unwrap_or("[]").into(),
            kinds: list(&request, "kinds").map(Into::into).collect(),
        })
    }

    fn generate(request: Request) -> Result<Vec<Patch>, String> {
        act_all(&request, "do")
    }

    fn validate(request: Request) -> Result<(), String> {
        act_all(&request, "do").map(drop)
    }
}

fn setting<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request
        .settings
        .iter()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.as_str())
}

fn list<'a>(request: &'a Request, name: &str) -> impl Iterator<Item = &'a str> {
    setting(request, name)
        .into_iter()
        .flat_map(|items| items.split(','))
}

fn act_all(request: &Request, setting: &str) -> Result<Vec<Patch>, String> {
    let mut patches = Vec::new();
    list(request, setting).try_for_each(|action| act(action, request, &mut patches))?;
    Ok(patches)
}

fn act(action: &str, request: &Request, patches: &mut Vec<Patch>) -> Result<(), String> {
    let n = setting(request, "n").map_or(0, |n| n.parse::<usize>().expect("n is a number"));
    let text = setting(request, "text").unwrap_or_default();
    let merge = |template: usize, body| Patch {
        template: template as u32,
        format: PatchFormat::MergePatch,
        body,
    };
    match action {
        "json-patch" => patches.push(Patch {
            format: PatchFormat::JsonPatch,
            ..merge(n, text.into())
        }),
        "merge-patch" => patches.push(merge(n, text.into())),
        "mark" => patches.extend((0..request.templates.len()).rev().map(|index| {
            merge(
                index,
                json!({"spec": {"template": {"spec": {"marked": index}}}}).to_string(),
            )
        })),
        "answer-bytes" => patches.push(merge(0, format!("{{{}}}", " ".repeat(n - 2)))),
        "answer-patches" => patches.extend((0..n).map(|_| merge(0, "{}".into()))),
        "observe" => patches.push(merge(0, observe().to_string())),
        "reach" => patches.push(merge(0, reach(text).to_string())),
        "reject" => return Err(text.repeat(n.max(1))),

        "echo" => print(io::stdout(), &echo(request).to_string()),
        "print" => print(io::stdout(), text),
        "eprint" => print(io::stderr(), text),
        "flood" => print(io::stderr(), &"x".repeat(n)),

        "loop" => loop {
            black_box(());
        },
        "count" => (0..n).for_each(|step| _ = black_box(step)),
        "sleep" => (0..n).for_each(|_| std::thread::sleep(Duration::from_secs(3600))),
        "poll" => std::thread::sleep(Duration::ZERO),
        "recurse" => _ = recurse(n),
        "allocate" => _ = black_box(vec![1_u8; n]),
        "leak" => loop {
            black_box(vec![0_u8; 1 << 20]).leak();
        },
        "panic" => panic!("{text}"),
        "abort" => std::process::abort(),
        "exit" => std::process::exit(n as i32),
        other => return Err(format!("unknown action {other}")),
    }
    Ok(())
}

fn print(mut stream: impl Write, text: &str) {
    stream
        .write_all(text.as_bytes())
        .and_then(|()| stream.flush())
        .expect("writing to the log never fails");
}

fn recurse(depth: usize) -> usize {
    if depth == 0 {
        0
    } else {
        black_box(recurse(depth - 1)) + 1
    }
}

/// The request as it arrived, with its JSON still text.
fn echo(request: &Request) -> Value {
    let templates = request.templates.iter().map(|template| {
        json!({
            "role": format!("{:?}", template.role).trim_start_matches("Role::"),
            "apiVersion": template.api_version,
            "kind": template.kind,
            "object": template.object,
            "variables": template.variables,
            "builtins": template.builtins,
        })
    });
    json!({
        "settings": request.settings,
        "variables": request.variables,
        "builtins": request.builtins,
        "templates": templates.collect::<Vec<_>>(),
    })
}

/// All that differs between runs of an ordinary program.
fn observe() -> Value {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let started = Instant::now();
    let map: HashMap<u32, ()> = (0..16).map(|key| (key, ())).collect();
    json!({
        "calls": CALLS.fetch_add(1, Ordering::Relaxed) + 1,
        "seconds": SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_secs(),
        "order": map.keys().collect::<Vec<_>>(),
        "hash": RandomState::new().hash_one(0_u8).to_string(),
        "nan": format!("{:#x}", (black_box(0.0_f64) / black_box(0.0)).to_bits()),
        "elapsed": started.elapsed().as_nanos() as u64,
    })
}

/// What can be had from outside. `target` is a path or a socket address.
fn reach(target: &str) -> Value {
    let mut stdin = String::new();
    _ = io::stdin().read_to_string(&mut stdin);
    json!({
        "environment": std::env::vars().count(),
        "arguments": std::env::args().count(),
        "stdin": stdin,
        "read": std::fs::read_to_string(target).ok(),
        "written": std::fs::write(target, "overwritten").is_ok(),
        "connected": target.parse::<std::net::SocketAddr>().is_ok_and(|to| std::net::TcpStream::connect(to).is_ok()),
    })
}
