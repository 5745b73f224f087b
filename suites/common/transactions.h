#pragma once

#include "fixtures/check/context.h"
#include "fixtures/workloads/transactions.h"

namespace pmuvet {

// The events RTM_RETIRED.START, COMMIT and ABORTED.
inline constexpr std::uint64_t kTxStart = 0x01c9, kTxCommit = 0x02c9, kTxAbort = 0x04c9;

namespace needs {
// Skips unless RTM is on, and a transaction can commit.
Need Transactions();
}  // namespace needs

// Throws Disturbed if the loop did not mostly go as it is written.
TransactionLoop::Outcomes RunTransactions(std::uint64_t passes, std::uint64_t spins);

}  // namespace pmuvet
