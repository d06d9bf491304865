//! Per-asset planner state.

use belay_core::Symbol;

/// A map from asset symbols to `T`. A mandate has at most eight assets, so a linear scan is faster than hashing.
pub struct AssetMap<T> {
    entries: Vec<AssetEntry<T>>,
}

struct AssetEntry<T> {
    symbol: Symbol,
    value: T,
}

impl<T> AssetMap<T> {
    /// Creates an empty map.
    pub fn new() -> Self {
        Self { entries: Vec::new() }
    }

    /// Returns the value of `symbol`, if it has one.
    pub fn get(&self, symbol: Symbol) -> Option<&T> {
        self.entries.iter().find(|entry| entry.symbol == symbol).map(|entry| &entry.value)
    }

    /// Returns the value of `symbol`, first inserting the result of `create_value` if it has none.
    pub fn get_or_insert_with(&mut self, symbol: Symbol, create_value: impl FnOnce() -> T) -> &mut T {
        let index = self.entries.iter().position(|entry| entry.symbol == symbol).unwrap_or_else(|| {
            self.entries.push(AssetEntry { symbol, value: create_value() });
            self.entries.len() - 1
        });
        &mut self.entries[index].value
    }
}
