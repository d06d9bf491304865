//! The stored form of `alerts.json`.

use belay_core::stored_struct;

use super::cursor::DeliveryCursor;

stored_struct!(DeliveryCursor {
    "version" => version: u32,
    "seq" => delivered_seq: u64,
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_released_cursor() {
        let released = r#"{"version":1,"seq":38}"#;
        let cursor: DeliveryCursor = serde_json::from_str(released).unwrap();
        assert_eq!(cursor.delivered_seq, 38);
        assert_eq!(serde_json::to_string(&cursor).unwrap(), released);
    }
}
