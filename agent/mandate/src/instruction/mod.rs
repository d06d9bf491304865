//! Builds a mandate from an instruction in English. Parsing follows fixed rules and involves no model.

mod draft;
mod lexer;
mod parser;
mod phrases;

pub use draft::{DraftElement, DraftMandate, DraftOptions, draft_mandate};
pub use parser::{EXAMPLE_INSTRUCTION, ParsedInstruction};
