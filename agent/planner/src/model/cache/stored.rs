//! The stored form of a cached model response.

use belay_core::stored_struct;

use crate::model::provider::Completion;

const FORMAT_VERSION: u32 = 1;

/// The content of one cache file.
pub struct StoredResponse {
    version: u32,
    text: String,
    token_count: u64,
}

stored_struct!(StoredResponse {
    "version" => version: u32,
    "answer" => text: String,
    "tokens" => token_count: u64,
});

impl StoredResponse {
    /// Returns the response, or `None` if the file has a different format version.
    pub fn into_completion(self) -> Option<Completion> {
        (self.version == FORMAT_VERSION).then_some(Completion { text: self.text, token_count: self.token_count })
    }
}

impl From<&Completion> for StoredResponse {
    fn from(completion: &Completion) -> Self {
        Self { version: FORMAT_VERSION, text: completion.text.clone(), token_count: completion.token_count }
    }
}
