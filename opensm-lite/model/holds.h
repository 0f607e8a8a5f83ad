/* Which of the links that flap are really kept out of the routes. */
#ifndef MODEL_HOLDS_H
#define MODEL_HOLDS_H

#include "model/fabric.h"

/* After a discovery: takes back what a switch's outage explains, and bounds the rest. */
void holds_review(struct fabric *fabric);

#endif
