/* Makes sites at the points of a function. */
#pragma once

#include "image/code/result_sites.h"
#include "providers/provider.h"

struct site function_site_at(struct provider_context *context, const struct set_file *file,
                             const struct function *function, const struct function_point *point,
                             enum instruction_role role);
/* Its arg1 is the result. */
struct site result_site_at(struct provider_context *context, const struct set_file *file,
                           const struct result_point *result);

struct machine_operand operand_for_argument(unsigned index);
/* Makes copies of these the site's arguments, in place of those that its role gives it. */
void site_set_operands(struct provider_context *context, struct site *site, const struct machine_operand *operands,
                       size_t count);
