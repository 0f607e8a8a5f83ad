/*
 * What one manager has stored, for another: the intent without its keys, and the registry. Its
 * bytes name each table and column, so that managers with different schemas understand each other.
 */
#ifndef STORE_IMAGE_H
#define STORE_IMAGE_H

#include "base/registry.h"
#include "model/intent.h"

struct image {
	struct intent *intent; /* NULL for no image */
	struct registry registry;
	bool confidential;  /* otherwise it goes without tenants and ServiceKeys */
	bool same_registry; /* as the image that it was decoded against */
};

struct image image_new(struct intent *intent, const struct registry *registry, bool confidential);
void image_clear(struct image *image);

/* How it differs from `base`, which may be no image. The caller frees the bytes. */
uint8_t *image_encode(const struct image *image, const struct image *base, size_t *size);
/* Fails with -EBADMSG, and then leaves no image. */
int image_decode(const uint8_t *bytes, size_t size, const struct image *base, struct image *image);

/* What can be taken from an image. Leases are always merged; these say whose prevail. */
enum { TAKE_PROMISES = 1, TAKE_THE_REST = 2 };

/* For INTENT_COPY. The caller has the reference. */
struct intent *image_merge(const struct image *image, const struct intent *own, uint32_t take);

#endif
