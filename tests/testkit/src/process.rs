//! Child processes that end with the test that started them.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    net::TcpListener,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// Generous, because only a failing test waits this long, and a busy machine must not fail one.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `check` gives a value, and panics with `what` if it never does.
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    poll(check).unwrap_or_else(|| panic!("gave up waiting until {what}"))
}

fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(5));
    while started.elapsed() < PATIENCE {
        if let Some(value) = check() {
            return Some(value);
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(200));
    }
    None
}

/// A free loopback port. It lies below the range that the system hands out, so it stays free over a restart,
/// and below the ports that Cluster API's in-memory provider takes.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let is_free = |port: &u16| {
        TAKEN.lock().unwrap().insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok()
    };
    std::iter::repeat_with(|| fastrand::u16(10_000..19_000))
        .find(is_free)
        .expect("the search is endless")
}

/// Runs a shell command when the test process ends. Nothing in a `static` is dropped, nor anything after a SIGKILL.
struct AtExit(Child);

impl AtExit {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("trap '' INT TERM HUP; read -r _; {script}")])
            .arg(argument);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .expect("sh runs"),
        )
    }
}

impl Drop for AtExit {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder that is removed even if it lives in a `static`.
pub struct Scratch {
    folder: TempDir,
    _removal: AtExit,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::with_prefix("capi-test-").expect("a temporary folder");
        // The pause lets the processes that write there be killed first.
        Self {
            _removal: AtExit::new(r#"sleep 1; rm -rf "$0""#, folder.path()),
            folder,
        }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, and returns its path as text for a command line.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a file in the folder"))
            .expect("the folder is writable");
        fs::write(&path, content).expect("the folder is writable");
        path.to_str().expect("a UTF-8 path").to_owned()
    }
}

/// A running program, killed on drop. Its stdout and stderr go to one log.
pub struct Process {
    child: Child,
    killer: Option<AtExit>,
    scratch: Scratch,
    name: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (scratch, name) = (
            Scratch::default(),
            command.get_program().display().to_string(),
        );
        let log = fs::File::options()
            .append(true)
            .open(scratch.write("log", ""))
            .expect("the log exists");
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second descriptor"))
            .stderr(log);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let killer = Some(AtExit::new(r#"kill -KILL "$0""#, child.id().to_string()));
        Self {
            child,
            killer,
            scratch,
            name,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.path().join("log")).expect("the log exists"))
            .into_owned()
    }

    /// Waits for a whole line of the log that holds `text`, and returns it.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        self.wait_until(&format!("it logs {text:?}"), |process| {
            process
                .log()
                .split_inclusive('\n')
                .find(|line| line.contains(text) && line.ends_with('\n'))
                .map(str::to_owned)
        })
    }

    /// Like [`eventually`], but fails at once if the program ends, and shows its log.
    #[track_caller]
    pub fn wait_until<T>(&mut self, what: &str, mut check: impl FnMut(&Self) -> Option<T>) -> T {
        let outcome = poll(|| {
            let has_ended = self.exit_status().is_some();
            check(self).map(Some).or(has_ended.then_some(None))
        });
        outcome
            .flatten()
            .unwrap_or_else(|| panic!("{} ended or hung before {what}:\n{}", self.name, self.log()))
    }

    /// Sends a signal, such as `TERM` or `STOP`.
    pub fn signal(&self, signal: &str) {
        assert!(
            self.killer.is_some(),
            "{} has ended:\n{}",
            self.name,
            self.log()
        );
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", self.id())])
            .status();
        assert!(
            sent.expect("sh runs").success(),
            "cannot signal {}",
            self.name
        );
    }

    /// How the program ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        // Its id may be reused from now on.
        self.child
            .try_wait()
            .expect("the child is ours")
            .inspect(|_| self.killer = None)
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        poll(|| self.exit_status())
            .unwrap_or_else(|| panic!("{} did not end:\n{}", self.name, self.log()))
    }

    pub fn resident_bytes(&self) -> u64 {
        let output = Command::new("ps")
            .args(["-o", "rss=", "-p", &self.id().to_string()])
            .output()
            .expect("ps runs");
        1024 * String::from_utf8_lossy(&output.stdout)
            .trim()
            .parse::<u64>()
            .expect("ps prints a size")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.killer = None;
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    stdout.into_owned()
}
