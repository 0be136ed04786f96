"""Does the rigger teach a policy more than the controls do, for as many environment steps?"""
