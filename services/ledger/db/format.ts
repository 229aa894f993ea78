import { readdirSync } from 'node:fs';

/** One folder for each format, applied in one transaction. A released folder is never edited. */
export const migrationsFolder = new URL('../migrations/', import.meta.url);
export const migrations = readdirSync(migrationsFolder).sort();

/** The ledger's format in this release. */
export const format = migrations.length;

/** Every table refuses a write unless this setting names the ledger's format: see `guard-format.sql`. */
export const statedFormat = { 'intentd.format': String(format) };
