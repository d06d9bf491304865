mod breaches;
mod fixtures;
mod reevaluation;
mod report;
mod simulation;
mod stress;
