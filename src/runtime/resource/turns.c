#include "runtime/resource/turns.h"

void quoin_turns_join(quoin_waiter **first, quoin_waiter *self) {
    quoin_waiter **link = first;
    while (*link)
        link = &(*link)->next;
    self->next = NULL;
    *link = self;
}

void quoin_turns_leave(quoin_device *device, quoin_waiter **first, quoin_waiter *self) {
    quoin_waiter **link = first;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    if (*first)
        quoin_device_announce_change(device);
}
