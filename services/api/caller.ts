import type { Catalog, Principal } from '../kernel/catalog.ts';

/** The catalog is fixed when the token is checked, so a reload cannot change the workspace during a request. */
export interface Caller {
  principal: Principal;
  catalog: Catalog;
}
