//! Why a module did not load or a call gave no answer.

use serde::{Deserialize, Serialize};

/// Module text ends up in a Cluster's conditions, whose messages are bounded.
const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Names the module and the cause or limit, in the same words each time.
    pub message: String,
    pub cause: Cause,
    /// What the module printed. It may hold variable values.
    pub log: String,
}

impl From<Error> for capi_hooks::Failure {
    fn from(error: Error) -> Self {
        Self {
            message: error.message,
            log: error.log,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    /// The module returned an error.
    Rejected,
    /// The file is not a module of our world.
    InvalidModule,
    InvalidRequest,
    MalformedAnswer,
    ModuleSize,
    /// Compiling passed a limit.
    Compile,
    Memory,
    Fuel,
    Deadline,
    Output,
    Table,
    Stack,
    Sleep,
    Panic,
    Exit,
    Trap,
    /// The sandbox itself failed.
    Host,
}

impl Cause {
    /// A metric label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::InvalidModule => "invalid_module",
            Self::InvalidRequest => "invalid_request",
            Self::MalformedAnswer => "malformed_answer",
            Self::ModuleSize => "module_size",
            Self::Compile => "compile",
            Self::Memory => "memory",
            Self::Fuel => "fuel",
            Self::Deadline => "deadline",
            Self::Output => "output",
            Self::Table => "table",
            Self::Stack => "stack",
            Self::Sleep => "sleep",
            Self::Panic => "panic",
            Self::Exit => "exit",
            Self::Trap => "trap",
            Self::Host => "host",
        }
    }
}

/// An [`Error`] that lacks its module's name: compiled code is shared between names.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{text}")]
pub(crate) struct Fault {
    cause: Cause,
    /// Completes the sentence "module NAME ...".
    text: String,
    log: String,
}

impl Fault {
    pub(crate) fn new(cause: Cause, text: impl Into<String>) -> Self {
        let mut text = text.into();
        if text.len() > MAX_TEXT_BYTES {
            text = format!("{}...", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        }
        Self {
            cause,
            text,
            log: String::new(),
        }
    }

    /// Whether the module was stopped, with no chance to say where it was.
    pub(crate) fn deserves_stack(&self) -> bool {
        matches!(
            self.cause,
            Cause::Fuel | Cause::Memory | Cause::Deadline | Cause::Stack | Cause::Sleep
        )
    }

    /// Whether the call used up all its fuel or time.
    pub(crate) fn is_runaway(&self) -> bool {
        matches!(self.cause, Cause::Fuel | Cause::Deadline)
    }

    /// For a call that is not made, because so many before it ended in this fault.
    pub(crate) fn given_up_after(&self, calls: usize) -> Self {
        let text = format!("is not called again, since {calls} calls {}", self.text);
        Self::new(self.cause, text)
    }

    pub(crate) fn with_log(self, log: String) -> Self {
        Self { log, ..self }
    }

    /// Whether the same call must fail in the same way. A deadline reads a clock, and a crash may come from memory
    /// that the machine could not give.
    pub(crate) fn follows_from_input(&self) -> bool {
        use Cause::{Fuel, MalformedAnswer, Memory, Output, Rejected, Table};
        matches!(
            self.cause,
            Rejected | MalformedAnswer | Fuel | Memory | Output | Table
        )
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + self.log.len()
    }

    pub(crate) fn into_error(self, reference: &str) -> Error {
        Error {
            message: format!("module {reference} {}", self.text),
            cause: self.cause,
            log: self.log,
        }
    }
}
