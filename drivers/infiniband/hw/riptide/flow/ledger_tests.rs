// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the flow table's policy.

use kernel::prelude::*;
use kernel::task::Pid;
use riptide_abi::command::WriteFlow;

use super::ledger::{Claim, Ledger, Owner, MAX_WAITERS_EACH, TERM};
use crate::nic::Account;

/// Four slots and 512 entries, of which a process may have half.
fn ledger() -> Result<Ledger> {
    Ok(Ledger {
        quota: 50,
        ..Ledger::new(4, 512)?
    })
}

fn connection(qp: u32, process: Pid) -> Claim {
    Claim::connection(
        qp,
        Account {
            process,
            user: None,
        },
    )
}

fn window(name: u32, process: Pid, entries: u32) -> Claim {
    Claim {
        owner: Owner::Window(name.into()),
        account: Account {
            process,
            user: None,
        },
        command: WriteFlow {
            owner: name,
            entries,
            ..Default::default()
        },
    }
}

/// Enters `claims`, serves the queue, and gives each slot's QP or window, or 0.
fn serve(ledger: &mut Ledger, now: i64, claims: &[Claim]) -> [u32; 4] {
    for &claim in claims {
        let _ = ledger.enqueue(claim);
    }
    while ledger.next_action(now).is_some() {}
    core::array::from_fn(|index| {
        ledger
            .slots
            .get(index)
            .and_then(|slot| slot.lease)
            .map_or(0, |lease| lease.claim.command.owner)
    })
}

fn release(ledger: &mut Ledger, name: u32) {
    while ledger
        .release(|claim| claim.command.owner == name)
        .is_some()
    {}
}

#[kunit_tests(riptide_flows)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_holds_back_its_own_process_alone() -> Result {
        let ledger = &mut ledger()?;
        let claims = [(1, 7), (2, 7), (3, 7), (4, 8)].map(|(qp, process)| connection(qp, process));
        assert_eq!(serve(ledger, 0, &claims), [1, 2, 4, 0]);
        assert_eq!(serve(ledger, TERM - 1, &claims), [1, 2, 4, 0]);
        assert_eq!(serve(ledger, TERM, &[]), [3, 2, 4, 0]);
        assert!(ledger.enqueue(window(5, 9, 257)) == Err(E2BIG));
        Ok(())
    }

    #[test]
    fn a_user_gets_no_more_by_forking() -> Result {
        let ledger = &mut ledger()?;
        let claims = [(1, 7), (2, 7), (3, 7), (4, 8)].map(|(name, user)| Claim {
            account: Account {
                process: name as Pid,
                user: Some(user),
            },
            ..window(name, 0, 1)
        });
        assert_eq!(serve(ledger, 0, &claims), [1, 2, 4, 0]);
        release(ledger, 1);
        assert_eq!(serve(ledger, 0, &[]), [3, 2, 4, 0]);
        Ok(())
    }

    #[test]
    fn nobody_overtakes_a_claim_that_waits_for_room() -> Result {
        let ledger = &mut ledger()?;
        let claims = [
            window(1, 1, 200),
            window(2, 2, 200),
            window(3, 3, 200),
            window(4, 4, 1),
        ];
        assert_eq!(serve(ledger, 0, &claims), [1, 2, 0, 0]);
        assert!(!ledger.has_spare(&connection(9, 9)));
        assert_eq!(serve(ledger, 10 * TERM, &[]), [1, 2, 0, 0]);
        release(ledger, 1);
        assert_eq!(serve(ledger, 10 * TERM, &[]), [3, 2, 4, 0]);
        assert!(ledger
            .leases()
            .map(|(_, lease)| lease.first_entry)
            .eq([0, 200, 400]));
        Ok(())
    }

    #[test]
    fn a_qp_gives_way_to_another_after_its_term_and_to_a_window_at_once() -> Result {
        let ledger = &mut ledger()?;
        for qp in 1..=5 {
            serve(ledger, qp.into(), &[connection(qp, qp as Pid)]);
        }
        assert_eq!(serve(ledger, TERM, &[]), [1, 2, 3, 4]);
        assert_eq!(serve(ledger, TERM + 1, &[]), [5, 2, 3, 4]);
        assert_eq!(
            serve(ledger, TERM + 1, &[connection(6, 6), window(7, 7, 1)]),
            [5, 6, 7, 4]
        );
        Ok(())
    }

    #[test]
    fn each_lease_of_a_slot_has_another_generation() -> Result {
        let ledger = &mut ledger()?;
        let generation = |ledger: &Ledger| ledger.slots.first().map(|slot| slot.generation);
        serve(ledger, 0, &[window(1, 1, 8)]);
        assert!(ledger.renew(window(1, 1, 9)).is_none() && generation(ledger) == Some(1));
        assert!(ledger.renew(window(1, 1, 8)).is_some() && generation(ledger) == Some(2));
        release(ledger, 1);
        assert_eq!(
            (generation(ledger), serve(ledger, 0, &[])),
            (Some(3), [0; 4])
        );
        Ok(())
    }

    #[test]
    fn one_process_cannot_fill_the_queue() -> Result {
        let ledger = &mut ledger()?;
        (0..MAX_WAITERS_EACH as u32).try_for_each(|qp| ledger.enqueue(connection(qp, 1)))?;
        assert!(ledger.enqueue(window(100, 1, 1)) == Err(ENOMEM));
        ledger.enqueue(window(100, 2, 1))
    }
}
