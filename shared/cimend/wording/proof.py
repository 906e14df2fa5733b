"""Where a fix was proved."""

from cimend.events.enums import ProofLocation

PROOF_LOCATIONS = {
    ProofLocation.SERVER: "in cimend's own clone",
    ProofLocation.JOB: "in the CI job that failed, as that job reports",
}
