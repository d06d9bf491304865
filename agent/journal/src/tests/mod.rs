mod fixtures;
mod inbox;
mod queries;
mod reports;
mod rules_version;
mod storage;
mod verification;
