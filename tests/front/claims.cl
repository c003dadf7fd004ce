/* Each work-item reports the line of its first false claim, or else the negated number of claims
 * that it checked. */
#define CLAIM(claim) (*report = *report > 0 ? *report : (claim) ? *report - 1 : __LINE__)
