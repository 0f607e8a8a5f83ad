/* Keeps the fabric in step with the answers to SMPs. */
#ifndef MODEL_ABSORB_H
#define MODEL_ABSORB_H

#include "model/fabric.h"

/*
 * A good answer, about port `number` of the device. Returns whether it is a block of a table that
 * differs from the one that was sent, or after a Get from the one that was known.
 */
bool fabric_absorb(struct fabric *fabric, struct device *device, uint8_t number,
		   const struct smp_request *request, const uint8_t *data);

/* A Set without a good answer may have been carried out, in whole or in part. */
void fabric_doubt_set(struct device *device, uint8_t number, const struct smp_request *request);

uint32_t mft_modifier(const struct device *device, uint32_t index);

#endif
